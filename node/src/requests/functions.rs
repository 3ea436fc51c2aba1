//! Function modules: the cluster holds the newest of each, and a deployment keeps the versions that it began with.

use std::collections::BTreeMap;
use std::sync::Arc;

use millrace_coordinator::state::{ClusterState, Command, Refusal, Version};
use millrace_expr::{Functions, Signature};
use millrace_functions::{Library, Module};
use millrace_protocol::Deployment;
use millrace_topology::Topology;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;
use utoipa::ToSchema;

use super::{EFFECT_PATIENCE, LEADER_PATIENCE, PEER_TIMEOUT};
use crate::{Error, Node, Result};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModuleInfo {
    pub name: String,
    /// The SHA-256 of its newest code.
    pub digest: String,
    pub size_bytes: usize,
    /// The topologies that call it, in any version.
    pub used_by: Vec<String>,
    /// Those of them that run an older version, until they are put again.
    pub outdated: Vec<String>,
    pub functions: Vec<FunctionInfo>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct FunctionInfo {
    /// Without the `#`.
    pub name: String,
    /// Such as `#maskEmail(email: string?) -> string?`.
    pub signature: String,
    pub params: Vec<ParameterInfo>,
    pub result: String,
    pub documentation: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ParameterInfo {
    pub name: String,
    /// A final `?` admits null.
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Default)]
pub struct Modules {
    /// The cluster's modules as last loaded, with their digests.
    loaded: Mutex<(BTreeMap<String, String>, Library)>,
    /// Set once the cluster has the modules of this node's settings.
    registered: OnceCell<()>,
}

impl Node {
    /// What a new expression can call.
    pub fn functions(&self) -> Functions {
        let state = self.consensus.state();
        let functions = self.library(&state).added_to(&self.settings.functions);
        if self.modules.registered.initialized() { functions } else { self.settings.modules.added_to(&functions) }
    }

    pub async fn modules(&self) -> Result<Vec<ModuleInfo>> {
        self.register_modules().await?;
        let state = self.current().await?;
        let list = move |node: &Node| {
            node.library(&state).modules().map(|(name, module)| info(&state, name, module)).collect()
        };
        Ok(self.off_thread(list).await)
    }

    pub async fn module(&self, name: &str) -> Result<ModuleInfo> {
        let found = self.modules().await?.into_iter().find(|module| module.name == name);
        Ok(found.ok_or_else(|| Refusal::NoModule(name.to_owned()))?)
    }

    /// Registers a module, or a new version of one. It also says whether the module is new.
    pub async fn put_module(&self, name: &str, code: Arc<[u8]>) -> Result<(ModuleInfo, bool)> {
        loop {
            let state = self.current().await?;
            let (known, owned_name, owned_code) = (state.clone(), name.to_owned(), code.clone());
            let check = move |node: &Node| node.library(&known).insert(&owned_name, owned_code).cloned();
            let module = self.off_thread(check).await.map_err(|refusal| Error::BadRequest(refusal.to_string()))?;
            let (digest, previous) = (module.digest().to_owned(), state.modules.get(name));
            if previous != Some(&digest) {
                let (name, code, checked_against) = (name.to_owned(), code.clone(), state.modules.clone());
                match self.change_modules(Command::PutModule { name, digest, code, checked_against }).await {
                    // Another upload came first, and may have taken one of the names.
                    Err(_) if self.consensus.state().modules != state.modules => continue,
                    outcome => outcome?,
                }
            }
            return Ok((info(&self.consensus.state(), name, &module), previous.is_none()));
        }
    }

    pub async fn delete_module(&self, name: &str) -> Result<()> {
        self.current().await?;
        self.change_modules(Command::DeleteModule { name: name.to_owned() }).await
    }

    /// Commits a change, and waits a while for the control topic to hold it.
    async fn change_modules(&self, command: Command) -> Result<()> {
        let index = self.submit(command).await?;
        if self.kafka_outage().is_none() {
            self.wait_until(EFFECT_PATIENCE, |state| state.backed_up >= index).await;
        }
        Ok(())
    }

    async fn register_modules(&self) -> Result<()> {
        let register = || async {
            let before = self.folder.registered_modules()?;
            for (name, module) in self.settings.modules.modules() {
                // A restart with the same file must not undo an upload that came after it.
                let is_known = before.get(name).is_some_and(|digest| digest == module.digest());
                if !is_known || !self.current().await?.modules.contains_key(name) {
                    self.put_module(name, module.code().clone()).await?;
                    tracing::info!(module = name, digest = module.digest(), "registered a module from the settings");
                }
            }
            let now: BTreeMap<String, String> =
                self.settings.modules.modules().map(|(name, module)| (name.into(), module.digest().into())).collect();
            if before == now { Ok(()) } else { self.folder.save_registered_modules(&now) }
        };
        self.modules.registered.get_or_try_init(register).await.copied()
    }

    /// Registers the modules of the settings once there is a cluster. It returns only if one is refused.
    pub(crate) async fn keep_registering_modules(&self) -> String {
        loop {
            match self.register_modules().await {
                Ok(()) => return std::future::pending().await,
                Err(Error::BadRequest(refusal) | Error::Conflict(refusal)) => return refusal,
                Err(_) => tokio::time::sleep(PEER_TIMEOUT).await,
            }
        }
    }

    /// Learns of a module that another node has just taken. An outage is left to the caller's next step to report.
    pub(super) async fn catch_up_on_modules(&self) {
        let catch_up = async { self.register_modules().await.and(self.current().await) };
        tokio::time::timeout(LEADER_PATIENCE, catch_up).await.ok();
    }

    /// The newest digest of each module that the topology calls, by name.
    pub(super) fn modules_for(&self, topology: &Topology) -> BTreeMap<String, String> {
        let library = self.library(&self.consensus.state());
        let bodies = topology.functions.iter().map(|function| &function.body);
        let fields = topology.nodes.iter().flat_map(|node| node.op.expressions()).map(|expression| &expression.text);
        let mut modules = BTreeMap::new();
        for tree in bodies.chain(fields).map(|text| millrace_expr::parse(text)) {
            let calls = tree.calls().into_iter().filter(|name| topology.functions.iter().all(|own| own.name != *name));
            let owners = calls.filter_map(|function| library.owner(function));
            modules.extend(owners.map(|(name, module)| (name.to_owned(), module.digest().to_owned())));
        }
        modules
    }

    /// The functions of `next` whose module `old` does not have in the same version.
    pub(super) fn rebuilt_functions(&self, old: &Deployment, next: &Deployment) -> Vec<String> {
        let is_new =
            |name: &str| next.modules.get(name).is_some_and(|next| old.modules.values().all(|old| old != next));
        let library = self.library(&self.consensus.state());
        let signatures = library.modules().filter(|(name, _)| is_new(name)).flat_map(|(_, module)| module.signatures());
        signatures.map(|signature| signature.name.clone()).collect()
    }

    /// What a deployment can call.
    pub(crate) fn functions_of(&self, deployment: &Deployment) -> Result<Functions> {
        let library = Library::from_digests(&deployment.modules, &self.consensus.state().code);
        Ok(library.map_err(|error| Error::Unavailable(error.to_string()))?.added_to(&self.settings.functions))
    }

    fn library(&self, state: &ClusterState) -> Library {
        let mut loaded = self.modules.loaded.lock();
        if loaded.0 != state.modules {
            match Library::from_digests(&state.modules, &state.code) {
                Ok(library) => *loaded = (state.modules.clone(), library),
                Err(error) => tracing::error!(%error, "cannot load the cluster's function modules"),
            }
        }
        loaded.1.clone()
    }
}

/// A rollback deploys the newest modules, so it brings a version back only if they are the ones that it ran with.
pub(super) fn require_modules_of(version: &Version, state: &ClusterState) -> Result<()> {
    match version.modules.iter().find(|(name, digest)| state.modules.get(*name) != Some(digest)) {
        None => Ok(()),
        Some((name, digest)) => Err(Error::Conflict(format!(
            "version {} ran with another build of function module '{name}', whose SHA-256 is {digest}; upload that \
             again and then roll back, or put the old definition to run it with the newest build",
            version.number
        ))),
    }
}

fn info(state: &ClusterState, name: &str, module: &Module) -> ModuleInfo {
    let users = state.topologies.iter().filter_map(|(user, topology)| {
        Some((user, topology.spec.deployments().find_map(|deployment| deployment.modules.get(name))?))
    });
    ModuleInfo {
        name: name.to_owned(),
        digest: module.digest().to_owned(),
        size_bytes: module.code().len(),
        used_by: users.clone().map(|(user, _)| user.clone()).collect(),
        outdated: users.filter(|(_, digest)| *digest != module.digest()).map(|(user, _)| user.clone()).collect(),
        functions: module.signatures().iter().map(function_info).collect(),
    }
}

fn function_info(signature: &Signature) -> FunctionInfo {
    let params = signature.params.iter();
    FunctionInfo {
        name: signature.name.clone(),
        signature: signature.to_string(),
        params: params
            .map(|param| ParameterInfo { name: param.name.clone(), type_name: param.value_type.to_string() })
            .collect(),
        result: signature.result.to_string(),
        documentation: signature.documentation.clone(),
    }
}
