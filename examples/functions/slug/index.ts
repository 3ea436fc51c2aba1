// A custom function in AssemblyScript, written straight against docs/functions-abi.md.

const STRING: u8 = 5;
const ERROR: u8 = 255;
const HEADER_BYTES: i32 = 5;

// Globals keep these from the garbage collector while Millrace uses their addresses.
let input = new ArrayBuffer(0);
let output = new ArrayBuffer(0);

@external("millrace_v1", "fail")
declare function fail(address: usize, length: i32): void;

function abort(message: string | null, file: string | null, line: u32, column: u32): void {
  const text = String.UTF8.encode(message ? message : "abort");
  fail(changetype<usize>(text), text.byteLength);
}

function give(bytes: ArrayBuffer): u64 {
  output = bytes;
  return ((changetype<usize>(bytes) as u64) << 32) | (bytes.byteLength as u64);
}

function tagged(tag: u8, text: string): ArrayBuffer {
  const length = String.UTF8.byteLength(text);
  const bytes = new ArrayBuffer(HEADER_BYTES + length);
  const address = changetype<usize>(bytes);
  store<u8>(address, tag);
  store<u32>(address + 1, length);
  String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, address + HEADER_BYTES);
  return bytes;
}

export function millrace_v1_buffer(size: i32): usize {
  input = new ArrayBuffer(size);
  return changetype<usize>(input);
}

export function millrace_v1_describe_slug(): u64 {
  return give(String.UTF8.encode(`{
    "params": [{"name": "title", "type": "string"}],
    "result": "string",
    "documentation": "The words in lower case, joined by hyphens."
  }`));
}

export function millrace_v1_call_slug(address: usize, length: i32): u64 {
  const title = String.UTF8.decodeUnsafe(address + HEADER_BYTES, load<u32>(address + 1));
  const words = title.toLowerCase().split(" ").filter((word: string): bool => word.length > 0);
  return give(words.length > 0 ? tagged(STRING, words.join("-")) : tagged(ERROR, "the title is blank"));
}
