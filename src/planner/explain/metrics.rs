//! Formats a node's runtime metrics for `EXPLAIN ANALYZE`, as labelled details and as a bar chart of server loads.

use bytesize::ByteSize;

use crate::exec::{JoinProfile, MpcProfile, NetworkTraffic, Profile, RoundProfile};
use crate::runtime::message_format::{format_thousands, pluralize, quote_value};

/// With more servers than this, each bar represents several consecutive servers.
const MAX_BARS: usize = 16;
const MAX_HEAVY_KEYS: usize = 5;

pub fn describe_metrics(profile: &Profile) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    if profile.semi_join_filtered_rows > 0 {
        details.push((
            "reduced",
            format!("{} dropped by a later join's keys", pluralize(profile.semi_join_filtered_rows, "row")),
        ));
    }
    if profile.spilled_bytes > 0 {
        details.push(("spilled", format!("{} to disk", ByteSize(profile.spilled_bytes))));
    }
    if let Some(NetworkTraffic { worker_count: workers, bytes }) = profile.traffic {
        details.push(("cluster", format!("{}, {} sent", pluralize(workers as u64, "worker"), ByteSize(bytes))));
    }
    if let Some(JoinProfile { mpc, trace, .. }) = &profile.join {
        details.extend(trace.iter().map(|step| {
            let items = if step.items.is_empty() { "none".into() } else { step.items.join(", ") };
            ("step", format!("{}: {items}", step.title))
        }));
        details.extend(mpc.iter().flat_map(describe_mpc_metrics));
    }
    details
}

pub fn get_distribution_name(mpc: &MpcProfile) -> &'static str {
    if mpc.is_broadcast { "broadcast" } else { "partitioned" }
}

fn describe_servers(mpc: &MpcProfile) -> String {
    let distribution = match mpc.load_bound {
        _ if mpc.is_broadcast => "each with a copy of the broadcast side",
        None => "with some spilled partitions broadcast",
        Some(_) if mpc.has_key_ranges => "partitioned by key range",
        Some(_) => "partitioned by hash",
    };
    let description = format!("{}, {distribution}", format_thousands(mpc.loads.len() as u64));
    match mpc.merged_count {
        0 => description,
        merged_count => format!("{description}; loads are maxima over {} spilled partitions", merged_count + 1),
    }
}

fn describe_mpc_metrics(mpc: &MpcProfile) -> Vec<(&'static str, String)> {
    let mut details = Vec::from_iter(mpc.overrides.first().map(|first| match mpc.merged_count {
        0 => ("override", first.clone()),
        _ => (
            "override",
            format!("in {}; in the first, {first}", pluralize(mpc.overrides.len() as u64, "spilled partition")),
        ),
    }));
    details.push(("servers", describe_servers(mpc)));
    if !mpc.is_broadcast {
        let ([left, right], filter_size) = (mpc.removed_rows.map(format_thousands), ByteSize(mpc.filter_bytes));
        let filters = if mpc.filter_bytes > 0 { format!(", with {filter_size} of filters") } else { String::new() };
        details.push(("semi-join", format!("removed {left} left and {right} right rows{filters}")));
    }
    for heavy_key in mpc.heavy_keys.iter().take(MAX_HEAVY_KEYS) {
        let ([left, right], [height, width]) = (heavy_key.row_counts.map(format_thousands), heavy_key.grid);
        let key = quote_value(&heavy_key.key);
        details.push((
            "heavy key",
            format!("{key}, in a bucket of {left} × {right} rows, on a grid of {height} × {width}"),
        ));
    }
    if mpc.heavy_keys.len() > MAX_HEAVY_KEYS {
        details
            .push(("heavy keys", format!("{} more", format_thousands((mpc.heavy_keys.len() - MAX_HEAVY_KEYS) as u64))));
    }
    // The rounds of a multi-round step are named `step: round`, and are shown on one line.
    fn parse_step_name(name: &str) -> &str {
        name.split_once(':').map_or(name, |(step, _)| step)
    }
    let mut first = 1;
    for rounds in mpc.rounds.chunk_by(|a, b| parse_step_name(&a.name) == parse_step_name(&b.name)) {
        let (name, last) = (parse_step_name(&rounds[0].name), first + rounds.len() - 1);
        let format_load = |round: &RoundProfile| {
            round.max_bytes.map_or_else(|| format_thousands(round.max_load), |bytes| ByteSize(bytes).to_string())
        };
        let loads = rounds.iter().map(format_load).collect::<Vec<_>>().join(" / ");
        details.push(match rounds.len() {
            1 => ("round", format!("{first}, {name}, load {loads}")),
            _ => ("rounds", format!("{first}–{last}, {name}, loads {loads}")),
        });
        first = last + 1;
    }
    details
}

/// Returns a heading and one bar per server or group of servers, as lines of at most `width` columns.
pub fn render_load_chart(mpc: &MpcProfile, width: usize) -> Vec<String> {
    let servers_per_bar = mpc.loads.len().div_ceil(MAX_BARS).max(1);
    let create_bar = |(bar_index, loads): (usize, &[u64])| {
        let (first, last) = (bar_index * servers_per_bar + 1, bar_index * servers_per_bar + loads.len());
        let label = if first == last { first.to_string() } else { format!("{first}–{last}") };
        (label, loads.iter().copied().max().unwrap_or(0))
    };
    let bars: Vec<(String, u64)> = mpc.loads.chunks(servers_per_bar).enumerate().map(create_bar).collect();
    let max_load = bars.iter().map(|(_, load)| *load).chain(mpc.load_bound).fold(1, u64::max);
    let label_width = bars.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    let load_width = format_thousands(max_load).len();
    let bar_width = width.saturating_sub(label_width + load_width + 5).clamp(1, 40);
    let bar_length = |load: u64| (load as f64 / max_load as f64 * bar_width as f64).ceil() as usize;

    let heading = if servers_per_bar == 1 { "load by server" } else { "maximum load by server range" };
    let bound_note = mpc.load_bound.map(|bound| format!(", ┊ at the bound of {}", format_thousands(bound)));
    let mut lines = vec![format!("{heading}{}", bound_note.unwrap_or_default())];
    lines.extend(bars.iter().map(|(label, load)| {
        let mut bar: Vec<char> =
            (0..bar_width).map(|offset| if offset < bar_length(*load) { '█' } else { ' ' }).collect();
        mpc.load_bound.inspect(|&bound| bar.insert(bar_length(bound), '┊'));
        format!("  {label:>label_width$} {} {:>load_width$}", String::from_iter(bar), format_thousands(*load))
    }));
    lines
}
