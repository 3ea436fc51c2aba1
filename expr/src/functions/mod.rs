//! What `#name(…)` can call: named expressions, custom functions and built-ins, each hiding those after it.

mod custom;
mod named;

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::SmolStr;

pub use custom::{CustomFunction, Parameter, Signature, ValueType};
pub use named::NamedExpression;
pub(crate) use named::Routine;

use crate::builtins::{self, Builtin};
use crate::diagnostic::closest;
use crate::error::{EvalError, quote, suggest};
use crate::program::{Node, Op};

/// The functions and secrets that expressions may name. Clones are cheap.
#[derive(Clone, Default)]
pub struct Functions {
    named: Arc<BTreeMap<SmolStr, Arc<Routine>>>,
    custom: Arc<BTreeMap<SmolStr, Arc<dyn CustomFunction>>>,
    secrets: Arc<BTreeMap<String, Arc<[u8]>>>,
    any_secret: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee<'a> {
    Named(&'a Arc<Routine>),
    Custom(&'a Arc<dyn CustomFunction>),
    Builtin(&'static Builtin),
}

impl Functions {
    /// Adds the keys that `#hmacSha256` names. Named expressions see only what was added before them.
    #[must_use]
    pub fn with_secrets(&self, secrets: impl IntoIterator<Item = (String, Vec<u8>)>) -> Functions {
        let mut functions = self.clone();
        Arc::make_mut(&mut functions.secrets).extend(secrets.into_iter().map(|(name, key)| (name, key.into())));
        functions
    }

    /// Accepts the name of any secret, for validating away from the server. An unknown one has an empty key.
    #[must_use]
    pub fn with_any_secret(&self) -> Functions {
        Functions { any_secret: true, ..self.clone() }
    }

    /// Undoes [`Functions::with_any_secret`].
    #[must_use]
    pub fn with_known_secrets_only(&self) -> Functions {
        Functions { any_secret: false, ..self.clone() }
    }

    /// Adds custom functions. Named expressions see only what was added before them.
    #[must_use]
    pub fn with_custom(&self, custom: impl IntoIterator<Item = Arc<dyn CustomFunction>>) -> Functions {
        let mut functions = self.clone();
        let by_name = custom.into_iter().map(|function| (function.signature().name.as_str().into(), function));
        Arc::make_mut(&mut functions.custom).extend(by_name);
        functions
    }

    pub fn is_builtin(name: &str) -> bool {
        builtins::functions().any(|function| function.name() == name)
    }

    pub(crate) fn callee(&self, name: &str) -> Option<Callee<'_>> {
        let builtin = || builtins::functions().find(|function| function.name() == name).map(Callee::Builtin);
        self.named.get(name).map(Callee::Named).or_else(|| self.custom.get(name).map(Callee::Custom)).or_else(builtin)
    }

    /// Every name, and a hidden one twice.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let defined = self.named.keys().chain(self.custom.keys()).map(SmolStr::as_str);
        defined.chain(builtins::functions().map(|function| -> &str { function.name() }))
    }

    /// The key of the secret that an argument names, given the argument if it is literal text.
    pub(crate) fn secret(&self, name: Option<&str>) -> Result<Arc<[u8]>, EvalError> {
        let name = name.ok_or_else(|| EvalError::invalid("a secret is named by literal text, such as 'pii-key'"))?;
        self.secrets.get(name).cloned().or_else(|| self.any_secret.then(Arc::default)).ok_or_else(|| {
            let near = suggest(closest(name, self.secrets.keys().map(String::as_str)));
            let message = format!("there is no secret {}: add it to `secrets` in the settings{near}", quote(name));
            EvalError::new("unknown-secret", message)
        })
    }
}

impl Callee<'_> {
    pub fn takes(self, arity: usize) -> bool {
        match self {
            Callee::Named(routine) => routine.params.len() == arity,
            Callee::Custom(function) => function.signature().params.len() == arity,
            Callee::Builtin(builtin) => builtin.takes(arity),
        }
    }

    pub fn signature(self) -> String {
        match self {
            Callee::Named(routine) => format!("#{}({})", routine.name, routine.params.join(", ")),
            Callee::Custom(function) => function.signature().to_string(),
            Callee::Builtin(builtin) => builtin.signature(),
        }
    }
}

/// The custom functions that `root` calls, through named expressions too.
pub(crate) fn custom_functions_in(root: &Node) -> Vec<SmolStr> {
    let mut names = std::collections::BTreeSet::new();
    root.walk(&mut |node| match &node.op {
        Op::Custom(function) => names.extend([SmolStr::new(&function.signature().name)]),
        Op::Named(routine) => names.extend(routine.custom_functions.iter().cloned()),
        _ => {}
    });
    names.into_iter().collect()
}

/// Names only: a secret is never shown.
impl std::fmt::Debug for Functions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.named.keys()).entries(self.custom.keys()).finish()
    }
}
