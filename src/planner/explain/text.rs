//! Renders a plan as a text tree, 80 columns wide.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::describe::NodeDescriber;
use super::metrics;
use crate::exec::Profile;
use crate::plan::{PhysicalPlan, PhysicalQuery};
use crate::runtime::message_format::{escape_control_chars, format_thousands, pluralize};

const LINE_WIDTH: usize = 80;
/// Beyond this depth, the indentation of the outermost levels is replaced by their count.
const MAX_INDENT_LEVELS: usize = 11;
/// The line limit for one summary or detail. Trace steps are exempt: they are small and explicitly requested.
const MAX_PARAGRAPH_LINES: usize = 24;

/// Renders the plan of `query` as a tree, including runtime metrics if `profile` is given. Ends with a newline.
pub fn render_text(query: &PhysicalQuery, profile: Option<&Profile>) -> String {
    let mut renderer =
        TextRenderer { describer: NodeDescriber::new(query), has_next_sibling: Vec::new(), output: String::new() };
    renderer.render_node(&query.plan, profile);
    renderer.output
}

struct TextRenderer<'a> {
    describer: NodeDescriber<'a>,
    /// For each level down to the current node, whether another input follows at that level.
    has_next_sibling: Vec<bool>,
    output: String,
}

impl TextRenderer<'_> {
    fn render_node(&mut self, plan: &PhysicalPlan, profile: Option<&Profile>) {
        let mut description = self.describer.describe_node(plan);
        description.details.extend(profile.into_iter().flat_map(metrics::describe_metrics));
        let (heading_prefix, body_prefix) = self.build_prefixes();
        let margin = body_prefix + if plan.inputs.is_empty() { "   " } else { "│  " };
        let available_width = LINE_WIDTH - margin.width();

        let metrics_text = format_row_counts(plan, profile);
        let title = escape_control_chars(format!("{} {}", description.operator, description.subject).trim_end());
        let summary = escape_control_chars(&description.summary);
        let full_heading = format!("{title} {summary}");
        let gap = |heading: &str| {
            LINE_WIDTH
                .checked_sub(heading_prefix.width() + heading.width() + metrics_text.width())
                .filter(|&gap| gap >= 2)
        };
        let continuation = match (gap(&full_heading), gap(&title)) {
            (Some(gap), _) => {
                self.write_line(&heading_prefix, &format!("{full_heading}{:gap$}{metrics_text}", ""));
                vec![]
            }
            (_, Some(gap)) => {
                self.write_line(&heading_prefix, &format!("{title}{:gap$}{metrics_text}", ""));
                vec![&*summary]
            }
            _ => {
                let (first_line, remainder) = break_line(&full_heading, LINE_WIDTH - heading_prefix.width());
                self.write_line(&heading_prefix, first_line);
                vec![remainder, &metrics_text]
            }
        };
        continuation.into_iter().for_each(|text| self.write_paragraph(&margin, text, "", MAX_PARAGRAPH_LINES));
        for (label, detail) in &description.details {
            let max_lines = if *label == "step" { usize::MAX } else { MAX_PARAGRAPH_LINES };
            self.write_paragraph(&margin, &escape_control_chars(&format!("{label}: {detail}")), "  ", max_lines);
        }
        if let Some(mpc) = profile.and_then(|profile| profile.join.as_ref()?.mpc.as_ref()) {
            metrics::render_load_chart(mpc, available_width)
                .iter()
                .for_each(|line| self.write_paragraph(&margin, line, "  ", MAX_PARAGRAPH_LINES));
        }

        for (input_index, input) in plan.inputs.iter().enumerate() {
            self.has_next_sibling.push(input_index + 1 < plan.inputs.len());
            self.render_node(input, profile.and_then(|profile| profile.inputs.get(input_index)));
            self.has_next_sibling.pop();
        }
    }

    /// Returns the tree-drawing prefixes for the current node's heading and for the lines below it.
    fn build_prefixes(&self) -> (String, String) {
        let Some((&has_sibling, ancestors)) = self.has_next_sibling.split_last() else { return Default::default() };
        let hidden_levels = self.has_next_sibling.len().saturating_sub(MAX_INDENT_LEVELS);
        let mut ancestor_prefix: String =
            ancestors[hidden_levels..].iter().map(|&has_sibling| if has_sibling { "│  " } else { "   " }).collect();
        if hidden_levels > 0 {
            ancestor_prefix = format!("+{hidden_levels:<5}") + &ancestor_prefix.chars().skip(6).collect::<String>();
        }
        let (branch, branch_continuation) = if has_sibling { ("├─ ", "│  ") } else { ("└─ ", "   ") };
        (ancestor_prefix.clone() + branch, ancestor_prefix + branch_continuation)
    }

    /// Writes `text` wrapped after `margin`, with `indent` on continuation lines. Truncates it after `max_lines`.
    fn write_paragraph(&mut self, margin: &str, mut text: &str, indent: &str, max_lines: usize) {
        for line_index in 0..=max_lines {
            if text.is_empty() {
                break;
            }
            let indent = if line_index == 0 { "" } else { indent };
            let (line, remainder) = break_line(text, LINE_WIDTH - margin.width() - indent.len());
            self.write_line(margin, &format!("{indent}{}", if line_index == max_lines { "…" } else { line }));
            text = remainder;
        }
    }

    fn write_line(&mut self, margin: &str, text: &str) {
        self.output.extend([margin, text.trim_end(), "\n"]);
    }
}

/// Splits `text` at the last space that fits in `width`, or within the first word if that is too long.
fn break_line(text: &str, width: usize) -> (&str, &str) {
    let mut used_width = 0;
    let overflows = |&(_, c): &(usize, char)| {
        used_width += c.width().unwrap_or(0);
        used_width > width
    };
    let Some((end, next_char)) = text.char_indices().find(overflows) else { return (text, "") };
    let space = if next_char == ' ' { Some(end) } else { text[..end].rfind(' ') };
    let end = space.unwrap_or(end);
    (&text[..end], text[end..].trim_start())
}

fn format_row_counts(plan: &PhysicalPlan, profile: Option<&Profile>) -> String {
    let estimate = plan.estimated_row_count.round();
    let estimate_text = if estimate < 1e12 { format_thousands(estimate as u64) } else { format!("{estimate:.0e}") };
    match profile {
        None => format!("~{estimate_text} row{}", if estimate == 1.0 { "" } else { "s" }),
        Some(Profile { row_count: rows, time, .. }) => {
            let estimate_text = if estimate == *rows as f64 { String::new() } else { format!(" (~{estimate_text})") };
            format!("{}{estimate_text}, {:.1} ms", pluralize(*rows, "row"), time.as_secs_f64() * 1e3)
        }
    }
}
