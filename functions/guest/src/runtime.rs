//! What the code that `export!` writes calls.

use std::cell::RefCell;
use std::fmt::Write;

use crate::{Answer, Input, Mismatch};

struct Buffers {
    input: Vec<u8>,
    output: Vec<u8>,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = const { RefCell::new(Buffers { input: Vec::new(), output: Vec::new() }) };
}

/// Exporting and importing by name are `unsafe` declarations. There is no unsafe code behind them.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code)]
mod host {
    #[link(wasm_import_module = "millrace_v1")]
    unsafe extern "C" {
        safe fn fail(address: *const u8, length: usize);
    }

    /// Millrace calls this before the first function, so it is also where panics are routed to it.
    #[unsafe(export_name = "millrace_v1_buffer")]
    extern "C" fn buffer(size: usize) -> *mut u8 {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
            let message = panic.payload_as_str().unwrap_or_default().to_owned() + &place;
            fail(message.as_ptr(), message.len());
        }));
        super::BUFFERS.with_borrow_mut(|buffers| {
            buffers.input.resize(size, 0);
            buffers.input.as_mut_ptr()
        })
    }
}

/// Runs `function` on the first `length` bytes of the buffer, and gives the address and the length of what it wrote.
#[inline(always)]
pub fn call(length: u32, function: impl FnOnce(&mut Input, &mut Vec<u8>)) -> u64 {
    BUFFERS.with_borrow_mut(|Buffers { input, output }| {
        output.clear();
        function(&mut Input(&input[..length as usize]), output);
        (output.as_ptr().expose_provenance() as u64) << 32 | output.len() as u64
    })
}

#[cold]
pub fn refuse(parameter: &str, mismatch: Mismatch, output: &mut Vec<u8>) {
    Err::<bool, _>(mismatch.message(parameter)).write(output);
}

pub fn describe(params: &[(&str, String)], result: String, documentation: &[&str]) -> u64 {
    let params: Vec<String> = params.iter().map(|(name, of)| format!(r#"{{"name":"{name}","type":"{of}"}}"#)).collect();
    let mut json = format!(r#"{{"params":[{}],"result":"{result}","documentation":""#, params.join(","));
    let lines: Vec<&str> = documentation.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    for character in lines.join("\n").chars() {
        let _ = match character {
            '"' | '\\' | '\0'..' ' => write!(json, "\\u{:04x}", u32::from(character)),
            _ => json.write_char(character),
        };
    }
    call(0, |_, output| output.extend_from_slice((json + r#""}"#).as_bytes()))
}
