//! The join diagnostics `.why`, `.unmatched` and `.keys`. Their reports are written like query results.

use anyhow::Result;

use super::build_usage_error;
use crate::diagnose::{Finding, KeyMatch};
use crate::runtime::message_format::escape_control_chars;
use crate::shell::display::{DisplayInfo, Mode};
use crate::shell::runner::Shell;

pub fn run_why(shell: &mut Shell) -> Result<()> {
    let findings = shell.session.why()?;
    let mut report = Finding::to_query(&findings);
    // A table would truncate the fixes, which are meant to be pasted. On screen, print examples and fixes below it.
    let has_separate_examples = shell.output.is_on_screen() && shell.output.get_effective_mode() == Mode::Table;
    report.output.retain(|(name, _)| !(has_separate_examples && ["example", "fix"].contains(&name.as_str())));
    let result = shell.output.with_report_sink(|sink| shell.session.write_report(report, sink))?;
    if !has_separate_examples || result.1.shown_row_count.is_some() {
        print_summary(shell, result)?;
    }
    if has_separate_examples { print_examples(shell, &findings) } else { Ok(()) }
}

fn print_examples(shell: &mut Shell, findings: &[Finding]) -> Result<()> {
    let has_multiple_joins = findings.iter().any(|finding| finding.join > 1);
    for Finding { join, table, reason, example, fix, effect, .. } in findings {
        let Some(example) = example else { continue };
        let join_prefix = if has_multiple_joins { format!("join {join}, ") } else { String::new() };
        shell.output.print_if_terminal(&escape_control_chars(&format!("{join_prefix}{table}, {reason}: {example}")))?;
        for line in fix.iter().cloned().chain(effect.iter().map(|effect| format!("-- {effect}"))) {
            shell.output.print_if_terminal(&format!("  {}", escape_control_chars(&line)))?;
        }
    }
    Ok(())
}

pub fn run_unmatched(shell: &mut Shell, table: &str) -> Result<()> {
    let result = shell.output.with_result_sink(|sink| shell.session.unmatched(table, sink))?;
    print_summary(shell, result)
}

pub fn run_keys(shell: &mut Shell, tables: &[String]) -> Result<()> {
    let matches = match tables {
        [] => shell.session.key_map()?,
        [left, right] => shell.session.keys(left, right)?,
        _ => return Err(build_usage_error("keys")),
    };
    let result =
        shell.output.with_report_sink(|sink| shell.session.write_report(KeyMatch::to_query(&matches), sink))?;
    print_summary(shell, result)
}

fn print_summary(shell: &mut Shell, (row_count, display_info): (u64, DisplayInfo)) -> Result<()> {
    shell.output.print_status(&display_info.format_summary(row_count))
}
