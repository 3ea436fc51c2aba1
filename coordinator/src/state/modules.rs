//! Changes to the function modules, whose code every node holds in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::apply::Applied;
use super::{ClusterState, Refusal, TopologyState};

/// Both count the older versions that deployments still name.
pub(super) const MAX_MODULES: usize = 256;
pub(super) const MAX_CODE_BYTES: usize = 64 << 20;

impl ClusterState {
    pub(super) fn put_module(&mut self, name: String, digest: String, code: Arc<[u8]>) -> Applied {
        let others = self.modules.iter().filter(|(other, _)| **other != name).map(|(_, digest)| digest);
        let kept: BTreeSet<_> = self.deployed_digests().chain(others.clone()).filter(|kept| **kept != digest).collect();
        let bytes: usize = kept.iter().filter_map(|&kept| self.code.get(kept)).map(|code| code.len()).sum();
        if kept.len().max(others.count()) >= MAX_MODULES || bytes + code.len() > MAX_CODE_BYTES {
            return Err(Refusal::TooMuchCode);
        }
        self.code.insert(digest.clone(), code);
        self.modules.insert(name, digest);
        self.backup_due = self.index;
        Ok(())
    }

    pub(super) fn delete_module(&mut self, name: String) -> Applied {
        let uses = |topology: &TopologyState| topology.spec.deployments().any(|each| each.modules.contains_key(&name));
        let users = self.topologies.iter().filter(|(_, topology)| uses(topology));
        let topologies: Vec<_> = users.map(|(name, _)| name.clone()).collect();
        if !topologies.is_empty() {
            return Err(Refusal::ModuleInUse { name, topologies });
        }
        self.modules.remove(&name).ok_or(Refusal::NoModule(name))?;
        self.backup_due = self.index;
        Ok(())
    }

    pub(super) fn drop_unused_code(&mut self) {
        let used: BTreeSet<_> = self.deployed_digests().chain(self.modules.values()).cloned().collect();
        self.code.retain(|digest, _| used.contains(digest));
    }

    fn deployed_digests(&self) -> impl Iterator<Item = &String> {
        self.topologies.values().flat_map(|topology| topology.spec.deployments()).flat_map(|each| each.modules.values())
    }
}
