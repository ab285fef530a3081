//! Renders a plan as nested JSON objects. Each node lists its inputs under `children`.

use serde_json::{Value, json};

use super::describe::NodeDescriber;
use super::metrics::get_distribution_name;
use crate::exec::{MpcProfile, Profile};
use crate::plan::{PhysicalPlan, PhysicalQuery};

/// Renders the plan of `query` as JSON, including runtime metrics if `profile` is given. Ends with a newline.
pub fn render_json(query: &PhysicalQuery, profile: Option<&Profile>) -> String {
    format!("{:#}\n", node_to_json(&query.plan, profile, &NodeDescriber::new(query)))
}

fn node_to_json(plan: &PhysicalPlan, profile: Option<&Profile>, describer: &NodeDescriber) -> Value {
    let description = describer.describe_node(plan);
    let mut object = json!({ "operator": description.operator });
    object["summary"] = format!("{} {}", description.subject, description.summary).trim().into();
    for (label, text) in description.details {
        object[label] = text.into();
    }
    object["estimate"] = plan.estimated_row_count.round().into();
    if let Some(profile) = profile {
        object["rows"] = profile.row_count.into();
        object["seconds"] = profile.time.as_secs_f64().into();
        object["reduced_rows"] = profile.semi_join_filtered_rows.into();
        object["spilled_bytes"] = profile.spilled_bytes.into();
        if let Some(traffic) = profile.traffic {
            object["cluster"] = json!({ "workers": traffic.worker_count, "sent_bytes": traffic.bytes });
        }
    }
    if let Some(join) = profile.and_then(|profile| profile.join.as_ref()) {
        if let Some(mpc_profile) = &join.mpc {
            object["mpc"] = mpc_to_json(mpc_profile);
        }
        if !join.trace.is_empty() {
            object["trace"] =
                join.trace.iter().map(|step| json!({ "title": step.title, "items": step.items })).collect();
        }
    }
    let child_to_json = |(input_index, input)| {
        node_to_json(input, profile.and_then(|profile| profile.inputs.get(input_index)), describer)
    };
    object["children"] = plan.inputs.iter().enumerate().map(child_to_json).collect();
    object
}

fn mpc_to_json(mpc: &MpcProfile) -> Value {
    let rounds = mpc.rounds.iter().map(|round| {
        let mut object = json!({ "name": round.name, "max_load": round.max_load });
        round.max_bytes.inspect(|&max_bytes| object["max_bytes"] = max_bytes.into());
        object
    });
    let heavy =
        mpc.heavy_keys.iter().map(|heavy| json!({ "key": heavy.key, "rows": heavy.row_counts, "grid": heavy.grid }));
    json!({
        "servers": mpc.loads.len(),
        "distribution": get_distribution_name(mpc),
        "key_ranges": mpc.has_key_ranges,
        "overrides": mpc.overrides,
        "bound": mpc.load_bound,
        "loads": mpc.loads,
        "rounds": Value::from_iter(rounds),
        "removed_rows": mpc.removed_rows,
        "filter_bytes": mpc.filter_bytes,
        "heavy_keys": Value::from_iter(heavy),
    })
}
