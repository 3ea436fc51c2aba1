//! Checking a module once, so that no fault of its form waits for a record.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use millrace_expr::{CustomFunction, Functions, Signature};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wasmi::{ExternType, FuncType, ValType};

use crate::call::Function;
use crate::instances::Instances;
use crate::sandbox::{self, BUFFER, CALL, DESCRIBE, FAIL, Fault, MAX_MEMORY_BYTES, MEMORY, Sandbox};

/// Every node keeps every module in memory, and each is one entry of the control log.
pub const MAX_MODULE_BYTES: usize = 4 << 20;
const MAX_FUNCTIONS: usize = 256;
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
const PAGE_BYTES: u64 = 64 << 10;

/// The modules in use, by digest, so that all topologies share one translation of each.
static LOADED: Mutex<BTreeMap<String, Weak<Compiled>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModuleError {
    #[error("it has {0} bytes, and the limit is {MAX_MODULE_BYTES}; build it for release and strip it")]
    TooLarge(usize),
    #[error("it is not a WebAssembly module: {0}")]
    NotAModule(String),
    #[error("it imports `{0}`, which is not provided: a function has no files, network or clock. {NO_WASI}")]
    Import(String),
    #[error("it exports no function: one called `name` needs the exports `{CALL}name` and `{DESCRIBE}name`")]
    NoFunctions,
    #[error("it has {0} functions, and the limit is {MAX_FUNCTIONS}")]
    TooManyFunctions(usize),
    #[error("#{function} needs the export `{export}`, and there is no such export")]
    NoExport { function: String, export: String },
    #[error("#{function} has a wrong signature: `{export}` must be {wanted}")]
    Signature { function: String, export: String, wanted: &'static str },
    #[error("#{function} has a wrong description: {reason}")]
    Description { function: String, reason: String },
    #[error("the name #{0} is already taken by a built-in function")]
    BuiltinName(String),
    #[error("it cannot start: it {0}")]
    Start(String),
}

const NO_WASI: &str = "Build it for a target without WASI, such as wasm32-unknown-unknown";

/// A module that has passed every check. Clones share it.
#[derive(Clone)]
pub struct Module(Arc<Compiled>);

pub(crate) struct Compiled {
    pub wasm: wasmi::Module,
    pub signatures: Vec<Signature>,
    pub instances: Instances,
    code: Arc<[u8]>,
    digest: String,
}

pub(crate) fn loaded() -> Vec<Arc<Compiled>> {
    LOADED.lock().values().filter_map(Weak::upgrade).collect()
}

impl Module {
    pub fn load(code: Arc<[u8]>) -> Result<Module, ModuleError> {
        if code.len() > MAX_MODULE_BYTES {
            return Err(ModuleError::TooLarge(code.len()));
        }
        let digest = hex::encode(Sha256::digest(&code));
        if let Some(known) = LOADED.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(Module(known));
        }
        if !code.starts_with(b"\0asm") {
            return Err(ModuleError::NotAModule("it does not begin as a .wasm file does".to_owned()));
        }
        let wasm = wasmi::Module::new(&sandbox::engine(), &code)
            .map_err(|error| ModuleError::NotAModule(error.to_string()))?;
        let compiled =
            Arc::new(Compiled { signatures: signatures(&wasm)?, wasm, instances: Instances::default(), code, digest });
        let mut loaded = LOADED.lock();
        loaded.retain(|_, module| module.strong_count() > 0);
        loaded.insert(compiled.digest.clone(), Arc::downgrade(&compiled));
        Ok(Module(compiled))
    }

    /// The SHA-256 of the code, in hexadecimal.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    pub fn code(&self) -> &Arc<[u8]> {
        &self.0.code
    }

    /// In the order of their names.
    pub fn signatures(&self) -> &[Signature] {
        &self.0.signatures
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = Arc<dyn CustomFunction>> {
        (0..self.signatures().len()).map(|index| Arc::new(Function { module: self.0.clone(), index }) as _)
    }
}

fn signatures(wasm: &wasmi::Module) -> Result<Vec<Signature>, ModuleError> {
    check_imports(wasm)?;
    let exported = wasm
        .exports()
        .filter_map(|export| export.name().strip_prefix(CALL).or_else(|| export.name().strip_prefix(DESCRIBE)));
    let names: std::collections::BTreeSet<&str> = exported.collect();
    match names.len() {
        0 => return Err(ModuleError::NoFunctions),
        count if count > MAX_FUNCTIONS => return Err(ModuleError::TooManyFunctions(count)),
        _ => names.iter().try_for_each(|name| check_exports(wasm, name))?,
    }
    let mut sandbox =
        Sandbox::start(wasm, names.iter().copied()).map_err(|fault| ModuleError::Start(fault.to_string()))?;
    let describe = |name: &&str| {
        read_description(name, sandbox.describe(name))
            .map_err(|reason| ModuleError::Description { function: (*name).to_owned(), reason })
    };
    names.iter().map(describe).collect()
}

fn check_imports(wasm: &wasmi::Module) -> Result<(), ModuleError> {
    let provided = FuncType::new([ValType::I32; 2], []);
    match wasm
        .imports()
        .find(|import| (import.module(), import.name()) != FAIL || import.ty().func() != Some(&provided))
    {
        Some(import) => Err(ModuleError::Import(format!("{}.{}", import.module(), import.name()))),
        None => Ok(()),
    }
}

fn check_exports(wasm: &wasmi::Module, name: &str) -> Result<(), ModuleError> {
    use ValType::{I32, I64};
    if Functions::is_builtin(name) {
        return Err(ModuleError::BuiltinName(name.to_owned()));
    }
    let needs = [
        (format!("{CALL}{name}"), Some(FuncType::new([I32, I32], [I64])), "a function (i32, i32) -> i64"),
        (format!("{DESCRIBE}{name}"), Some(FuncType::new([], [I64])), "a function () -> i64"),
        (BUFFER.to_owned(), Some(FuncType::new([I32], [I32])), "a function (i32) -> i32"),
        (MEMORY.to_owned(), None, "a memory"),
    ];
    needs.into_iter().try_for_each(|(export, function_type, wanted)| match (wasm.get_export(&export), function_type) {
        (Some(ExternType::Func(found)), Some(needed)) if found == needed => Ok(()),
        (Some(ExternType::Memory(memory)), None) if memory.minimum() * PAGE_BYTES <= MAX_MEMORY_BYTES as u64 => Ok(()),
        (Some(ExternType::Memory(_)), None) => Err(ModuleError::Start(Fault::OutOfMemory.to_string())),
        (Some(_), _) => Err(ModuleError::Signature { function: name.to_owned(), export, wanted }),
        (None, _) => Err(ModuleError::NoExport { function: name.to_owned(), export }),
    })
}

fn read_description(name: &str, json: Result<&[u8], Fault>) -> Result<Signature, String> {
    let json = json.map_err(|fault| format!("`{DESCRIBE}{name}` {fault}"))?;
    if !Signature::is_callable(name) {
        return Err("a name has only letters, digits and `_`".to_owned());
    }
    if json.len() > MAX_DESCRIPTION_BYTES {
        return Err(format!("it is longer than {MAX_DESCRIPTION_BYTES} bytes"));
    }
    let signature = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    Ok(Signature { name: name.to_owned(), ..signature })
}
