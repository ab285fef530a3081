//! The aggregation tree through which servers reduce and broadcast small messages.
//!
//! The servers are its leaves, at level 0. Node `i` of a level has the nodes `i·d .. (i+1)·d` of the
//! level below as its children, and is hosted by the server of its first leaf. A server therefore hosts at most one
//! node per level, and a round moves messages by one level.

use super::{Cluster, Shares};

/// Delivers `messages`, which are addressed to the nodes of `level`, and returns those nodes' inboxes.
fn send_to_level<P: IntoIterator>(
    cluster: &mut Cluster,
    name: &str,
    level: usize,
    messages: impl Iterator<Item = (usize, P)>,
) -> Shares<P::Item> {
    let leaves_per_node = cluster.fan_out().pow(level as u32);
    let inboxes = cluster.exchange(name, messages.map(|(node, message)| (node * leaves_per_node, message)));
    inboxes.into_iter().step_by(leaves_per_node).collect()
}

/// Gathers the items of `leaves` at the root. Each non-root node applies `reduce` to its items before forwarding them.
pub fn gather<T>(cluster: &mut Cluster, name: &str, leaves: Shares<T>, reduce: impl Fn(Vec<T>) -> Vec<T>) -> Vec<T> {
    let fan_out = cluster.fan_out();
    let mut nodes = leaves;
    for level in 1..=cluster.height() {
        let messages = nodes.into_iter().enumerate().map(|(node, items)| (node / fan_out, reduce(items)));
        nodes = send_to_level(cluster, name, level, messages);
    }
    nodes.swap_remove(0)
}

/// Copies the root's items to every server.
pub fn broadcast<T: Clone>(cluster: &mut Cluster, name: &str, items: Vec<T>) -> Shares<T> {
    let fan_out = cluster.fan_out();
    let mut nodes = vec![items];
    for level in (0..cluster.height()).rev() {
        let child_count = cluster.server_count().div_ceil(fan_out.pow(level as u32));
        let messages = (0..child_count).map(|child| (child, nodes[child / fan_out].iter().cloned()));
        nodes = send_to_level(cluster, name, level, messages);
    }
    nodes
}

/// Runs an up-sweep and a down-sweep with one message per edge, and returns the leaves' answers.
///
/// In the up-sweep, each node applies `combine` to its children's reports. `reply_to_root` converts the root's report
/// to its answer. In the down-sweep, `split` derives each child's answer from the node's answer and the child reports.
pub fn sweep<Report, Answer>(
    cluster: &mut Cluster,
    [up_round_name, down_round_name]: [&str; 2],
    mut reports: Vec<Report>,
    combine: impl Fn(&[Report]) -> Report,
    reply_to_root: impl FnOnce(Report) -> Answer,
    split: impl Fn(Answer, &[Report]) -> Vec<Answer>,
) -> Vec<Answer> {
    let fan_out = cluster.fan_out();
    let mut inboxes_by_level = Vec::new();
    for level in 1..=cluster.height() {
        let messages = reports.into_iter().enumerate().map(|(node, report)| (node / fan_out, [report]));
        let inboxes = send_to_level(cluster, up_round_name, level, messages);
        reports = inboxes.iter().map(|children| combine(children)).collect();
        inboxes_by_level.push(inboxes);
    }
    let mut answers = vec![reply_to_root(reports.swap_remove(0))];
    for (level, inboxes) in inboxes_by_level.iter().enumerate().rev() {
        let child_answers = answers.into_iter().zip(inboxes).flat_map(|(answer, children)| split(answer, children));
        let messages = child_answers.map(|answer| [answer]).enumerate();
        answers = send_to_level(cluster, down_round_name, level, messages).into_iter().flatten().collect();
    }
    answers
}
