//! The one table of methods, static members and functions. Evaluation, checking, completion, hover and the reference
//! page all read it, and its examples run as tests.

mod call;
mod character;
mod charset;
mod decimal;
mod entry;
mod format;
mod function;
mod integer;
mod list;
mod map;
mod math;
mod number;
mod object;
mod reference;
mod scalar;
mod signature;
mod string;
#[cfg(test)]
mod tests;
mod text_block;
mod types;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use call::{Call, Prepared};
pub(crate) use entry::{Builtin, Known, Owner, Section};
pub(crate) use map::{entry_shape, lacks, member, of_shape};
pub use reference::reference_page;
pub(crate) use signature::Role;
pub(crate) use types::Type;

use crate::error::EvalError;
use crate::value::Kind;

/// In the order of the reference page. Where two rows fit a call, the first is taken.
pub(crate) static SECTIONS: &[&Section] = &[
    &function::FUNCTIONS,
    &string::METHODS,
    &list::COLLECTION_METHODS,
    &list::LIST_METHODS,
    &map::METHODS,
    &map::ENTRY_METHODS,
    &map::WINDOWED_METHODS,
    &map::WINDOW_METHODS,
    &number::METHODS,
    &number::FLOATING_METHODS,
    &decimal::METHODS,
    &scalar::BOOLEAN_METHODS,
    &character::METHODS,
    &scalar::UUID_METHODS,
    &scalar::BYTES_METHODS,
    &object::COMPARABLE_METHODS,
    &object::METHODS,
    &math::STATICS,
    &integer::INTEGER_STATICS,
    &integer::LONG_STATICS,
    &integer::SHARED_STATICS,
    &integer::SHORT_STATICS,
    &integer::BYTE_STATICS,
    &number::DOUBLE_STATICS,
    &number::FLOAT_STATICS,
    &number::SHARED_STATICS,
    &scalar::BOOLEAN_STATICS,
    &character::STATICS,
    &string::STATICS,
    &list::LIST_STATICS,
    &list::SET_STATICS,
    &map::STATICS,
    &scalar::UUID_STATICS,
    &scalar::BYTES_STATICS,
    &string::OPERATORS,
];

pub(crate) static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    SECTIONS.iter().flat_map(|section| section.rows.iter().map(|row| Builtin::new(section.owner, row))).collect()
});

/// No method has more parameters, unless its last one repeats.
const MAX_PARAMS: usize = 6;

/// What one name and number of arguments means for each kind of target.
#[derive(Default)]
pub(crate) struct Overloads([Option<&'static Builtin>; Kind::ALL.len()]);

static NO_OVERLOADS: Overloads = Overloads([None; Kind::ALL.len()]);

static METHODS: LazyLock<HashMap<(&str, usize), Overloads>> = LazyLock::new(|| {
    let mut methods = HashMap::<_, Overloads>::new();
    for kind in Kind::ALL {
        for method in methods_of(kind) {
            for arity in (0..=MAX_PARAMS).filter(|arity| method.takes(*arity)) {
                methods.entry((method.name(), arity)).or_default().0[kind as usize].get_or_insert(method);
            }
        }
    }
    methods
});

/// As in Spring, `x.name` may mean `x.getName()`, `x.isName()` or `x.name()`.
static PROPERTIES: LazyLock<HashMap<String, Overloads>> = LazyLock::new(|| {
    let mut properties = HashMap::<_, Overloads>::new();
    for kind in Kind::ALL {
        for method in methods_of(kind).filter(|method| method.takes(0)) {
            let getter =
                ["get", "is"].iter().find_map(|prefix| method.name().strip_prefix(prefix)?.split_at_checked(1));
            let short = getter.map(|(first, rest)| first.to_lowercase() + rest);
            for name in short.into_iter().chain([method.name().to_owned()]) {
                properties.entry(name).or_default().0[kind as usize].get_or_insert(method);
            }
        }
    }
    properties
});

impl Overloads {
    #[inline]
    pub fn on(&self, kind: Kind) -> Option<&'static Builtin> {
        self.0[kind as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }
}

pub(crate) fn method(name: &str, arity: usize) -> &'static Overloads {
    let known = all_methods().find(|method| method.name() == name);
    known.and_then(|known| METHODS.get(&(known.name(), arity.min(MAX_PARAMS)))).unwrap_or(&NO_OVERLOADS)
}

pub(crate) fn property(name: &str) -> &'static Overloads {
    PROPERTIES.get(name).unwrap_or(&NO_OVERLOADS)
}

pub(crate) fn all_methods() -> impl Iterator<Item = &'static Builtin> + Clone {
    BUILTINS.iter().filter(|builtin| builtin.targets() == 1)
}

pub(crate) fn methods_of(kind: Kind) -> impl Iterator<Item = &'static Builtin> + Clone {
    BUILTINS.iter().filter(move |builtin| builtin.applies_to(kind))
}

pub(crate) fn statics_of(owner: Type) -> impl Iterator<Item = &'static Builtin> {
    BUILTINS.iter().filter(move |builtin| matches!(builtin.owner, Owner::Types(types) if types.contains(&owner)))
}

pub(crate) fn functions() -> impl Iterator<Item = &'static Builtin> {
    BUILTINS.iter().filter(|builtin| builtin.owner == Owner::Function)
}

pub(crate) fn matches_operator() -> &'static Builtin {
    BUILTINS.iter().rfind(|builtin| builtin.owner == Owner::Operator).expect("`matches` is in the table")
}

/// The error for calling one of `namesakes`, if there are any, with `arity` arguments.
pub(crate) fn wrong_arity(namesakes: impl Iterator<Item = &'static Builtin>, arity: usize) -> Option<EvalError> {
    let namesakes: Vec<&Builtin> = namesakes.collect();
    let mut signatures: Vec<String> = namesakes.iter().map(|builtin| builtin.signature()).collect();
    signatures.dedup();
    Some(arity_error(&namesakes.first()?.written_name(), &signatures, arity))
}

pub(crate) fn arity_error(name: &str, signatures: &[String], arity: usize) -> EvalError {
    let plural = if arity == 1 { "" } else { "s" };
    let message = format!("`{name}` does not take {arity} argument{plural}; write `{}`", signatures.join("` or `"));
    EvalError::new("wrong-arguments", message)
}
