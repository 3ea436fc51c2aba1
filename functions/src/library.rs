//! Modules by name, among which no function's name is taken twice.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use millrace_expr::Functions;

use crate::{Module, ModuleError};

const MAX_NAME_CHARS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("'{0}' cannot name a function module: use up to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`")]
    BadName(String),
    #[error("function module '{0}' is refused: {1}")]
    Module(String, ModuleError),
    #[error("function module '{name}' is refused: the name #{function} is already taken by module '{owner}'")]
    NameTaken { name: String, function: String, owner: String },
    #[error("two files are both function module '{0}'; rename one, or give it as NAME=FILE")]
    Repeated(String),
    #[error("cannot read the function module {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("the code of function module '{0}' is missing")]
    Missing(String),
}

#[derive(Clone, Default)]
pub struct Library(BTreeMap<String, Module>);

impl Library {
    /// Reads modules given as `NAME=FILE`, or as `FILE`, whose stem is then the name.
    pub fn from_files(files: &[impl AsRef<str>]) -> Result<Library, LibraryError> {
        let mut library = Library::default();
        for file in files.iter().map(AsRef::as_ref) {
            let stem = || (Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default(), file);
            let (name, path) = file.split_once('=').filter(|(name, _)| is_name(name)).unwrap_or_else(stem);
            if library.0.contains_key(name) {
                return Err(LibraryError::Repeated(name.to_owned()));
            }
            let code = std::fs::read(path).map_err(|error| LibraryError::Unreadable(path.to_owned(), error))?;
            library.insert(name, code.into())?;
        }
        Ok(library)
    }

    /// The modules that `digests` names, out of `code`, which is by digest.
    pub fn from_digests(
        digests: &BTreeMap<String, String>,
        code: &BTreeMap<String, Arc<[u8]>>,
    ) -> Result<Library, LibraryError> {
        let load_one = |(name, digest): (&String, &String)| {
            Ok((
                name.clone(),
                load(name, code.get(digest).ok_or_else(|| LibraryError::Missing(name.clone()))?.clone())?,
            ))
        };
        digests.iter().map(load_one).collect::<Result<_, _>>().map(Library)
    }

    /// Adds a module, or replaces the one of that name.
    pub fn insert(&mut self, name: &str, code: Arc<[u8]>) -> Result<&Module, LibraryError> {
        if !is_name(name) {
            return Err(LibraryError::BadName(name.to_owned()));
        }
        let module = load(name, code)?;
        for function in module.signatures().iter().map(|signature| &signature.name) {
            if let Some((owner, _)) = self.owner(function).filter(|(owner, _)| *owner != name) {
                return Err(LibraryError::NameTaken {
                    name: name.to_owned(),
                    function: function.clone(),
                    owner: owner.to_owned(),
                });
            }
        }
        Ok(self.0.entry(name.to_owned()).insert_entry(module).into_mut())
    }

    pub fn modules(&self) -> impl DoubleEndedIterator<Item = (&str, &Module)> {
        self.0.iter().map(|(name, module)| (name.as_str(), module))
    }

    /// The module that has the function.
    pub fn owner(&self, function: &str) -> Option<(&str, &Module)> {
        self.modules().rfind(|(_, module)| module.signatures().iter().any(|signature| signature.name == function))
    }

    /// `base` with the functions of every module.
    pub fn added_to(&self, base: &Functions) -> Functions {
        base.with_custom(self.0.values().flat_map(Module::functions))
    }
}

fn is_name(name: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    name.len() <= MAX_NAME_CHARS && name.chars().all(is_allowed) && !name.trim_matches('.').is_empty()
}

fn load(name: &str, code: Arc<[u8]>) -> Result<Module, LibraryError> {
    Module::load(code).map_err(|error| LibraryError::Module(name.to_owned(), error))
}
