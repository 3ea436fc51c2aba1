//! Whose fault an aborted transaction was.

use std::collections::BTreeSet;

use super::committer::Batch;
use crate::trouble::Trouble;

pub enum Verdict {
    AtFault,
    /// It tries again at once.
    Bystander,
    /// Several topologies wrote to a topic that refused something. This one waits while another tries alone.
    Suspect,
}

/// One for each batch. `turn` differs from one abort to the next, so that each suspect gets to try alone.
pub fn verdicts(batches: &[Batch], culprit: Option<&str>, trouble: &Trouble, turn: usize) -> Vec<Verdict> {
    let is_refusal = matches!(trouble, Trouble::Lasting(_));
    let is_about = |Batch { grant, blueprint, topics, .. }: &Batch| {
        let Some(culprit) = culprit else { return true };
        // Offsets cannot be committed for a deleted source. A refused write is nothing to a topic's readers.
        let inputs = blueprint.input_topics(grant.task.sub, grant.task.partition);
        let inputs = inputs.iter().flatten().filter(|_| !is_refusal);
        topics.iter().chain(inputs).chain([&blueprint.names.stem]).any(|name| name == culprit)
    };
    let accused: BTreeSet<_> =
        batches.iter().filter(|batch| is_about(batch)).map(|batch| &batch.grant.task.topology).collect();
    let goes_first = accused.iter().nth(turn % accused.len().max(1)).filter(|_| is_refusal && accused.len() > 1);
    let verdict = |batch: &Batch| match goes_first {
        _ if !is_about(batch) => Verdict::Bystander,
        None => Verdict::AtFault,
        Some(topology) if **topology == batch.grant.task.topology => Verdict::Bystander,
        Some(_) => Verdict::Suspect,
    };
    batches.iter().map(verdict).collect()
}
