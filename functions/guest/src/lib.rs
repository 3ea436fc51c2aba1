//! Turns ordinary Rust functions into Millrace's custom functions. Build a `cdylib` for `wasm32-unknown-unknown`:
//!
//! ```ignore
//! millrace_guest::export! {
//!     /// The text in capitals, with an exclamation mark.
//!     #[name = "shout"]
//!     fn shout(text: &str) -> String {
//!         text.to_uppercase() + "!"
//!     }
//! }
//! ```
//!
//! Parameters are [`Argument`]s and the result is an [`Answer`]. An `Err` or a panic fails the record.

mod answer;
mod argument;
#[doc(hidden)]
pub mod runtime;
mod value;

pub use answer::Answer;
pub use argument::{Argument, Input, Mismatch};
pub use value::{Bytes, Decimal, Value};

/// Exports each function under its `name`, with its doc comment and its signature for the editor.
#[macro_export]
macro_rules! export {
    ($(
        $(#[doc = $doc:literal])*
        #[name = $name:literal]
        $visibility:vis fn $function:ident($($param:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {$(
        $(#[doc = $doc])*
        $visibility fn $function($($param: $type),*) -> $result $body

        const _: () = {
            #[unsafe(export_name = concat!("millrace_v1_call_", $name))]
            extern "C" fn __call(_address: u32, length: u32) -> u64 {
                $crate::runtime::call(length, |_input, output| {
                    let answer = $function($(match <$type as $crate::Argument>::read(_input) {
                        Ok(argument) => argument,
                        Err(mismatch) => return $crate::runtime::refuse(stringify!($param), mismatch, output),
                    }),*);
                    $crate::Answer::write(answer, output);
                })
            }

            #[unsafe(export_name = concat!("millrace_v1_describe_", $name))]
            extern "C" fn __describe() -> u64 {
                let params = [$((stringify!($param), <$type as $crate::Argument>::type_name())),*];
                $crate::runtime::describe(&params, <$result as $crate::Answer>::type_name(), &[$($doc),*])
            }
        };
    )*};
}
