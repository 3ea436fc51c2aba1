//! One instance of a module, and the limits that it runs under.

use wasmi::{
    Caller, CompilationMode, Config, Engine, Extern, Instance, Linker, Memory, Store, StoreLimits, StoreLimitsBuilder,
    TrapCode, TypedFunc,
};

use crate::wire;

pub const MEMORY: &str = "memory";
pub const BUFFER: &str = "millrace_v1_buffer";
pub const CALL: &str = "millrace_v1_call_";
pub const DESCRIBE: &str = "millrace_v1_describe_";
/// The one import on offer.
pub const FAIL: (&str, &str) = ("millrace_v1", "fail");

/// Of one call, or of starting an instance. One unit is about one instruction.
pub const MAX_FUEL: u64 = 20_000_000;
/// More for a call, so that merely reading a large record does not use it all.
const FUEL_PER_ARGUMENT_BYTE: u64 = 64;
/// As much as a whole expression may do.
const MAX_FUEL_WITH_ARGUMENTS: u64 = 100_000_000;
pub const MAX_MEMORY_BYTES: usize = 64 << 20;
/// An instance that has grown by this much is replaced, so that a leak never comes to fail a record.
const MAX_KEPT_GROWTH_BYTES: usize = 16 << 20;
const MAX_TABLE_ELEMENTS: usize = 50_000;
const LEAST_BUFFER_BYTES: usize = 1024;

/// Each module has an engine of its own, since an engine never frees code.
pub fn engine() -> Engine {
    // Translating ahead finds every fault at upload, and keeps the fuel of a first call like that of any other.
    Engine::new(Config::default().consume_fuel(true).compilation_mode(CompilationMode::Eager))
}

/// Why an instance stopped. It cannot be used again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("ran past its limit of {} million instructions", .0 / 1_000_000)]
    OutOfFuel(u64),
    #[error("needs more than its limit of {} MiB of memory", MAX_MEMORY_BYTES >> 20)]
    OutOfMemory,
    #[error("panicked: {0}")]
    Panic(String),
    #[error("trapped: {0}")]
    Trap(String),
    #[error("gave an address outside its memory")]
    BadAddress,
}

impl wasmi::errors::HostError for Fault {}

impl From<wasmi::Error> for Fault {
    fn from(error: wasmi::Error) -> Fault {
        match error.as_trap_code() {
            Some(TrapCode::OutOfFuel) => Fault::OutOfFuel(MAX_FUEL),
            Some(TrapCode::GrowthOperationLimited) => Fault::OutOfMemory,
            _ => error.downcast_ref().cloned().unwrap_or_else(|| Fault::Trap(error.to_string())),
        }
    }
}

pub struct Sandbox {
    store: Store<StoreLimits>,
    instance: Instance,
    memory: Memory,
    first_memory_bytes: usize,
    reserve: TypedFunc<u32, u32>,
    functions: Vec<TypedFunc<(u32, u32), u64>>,
    /// The address and the size of the guest's buffer for arguments.
    buffer: (usize, usize),
}

impl Sandbox {
    /// `module` has the exports and the imports of the ABI, with a function for each of `names`.
    pub fn start<'a>(module: &wasmi::Module, names: impl Iterator<Item = &'a str>) -> Result<Sandbox, Fault> {
        let limits = StoreLimitsBuilder::new().memory_size(MAX_MEMORY_BYTES).table_elements(MAX_TABLE_ELEMENTS);
        let mut store = Store::new(module.engine(), limits.memories(1).tables(2).trap_on_grow_failure(true).build());
        store.limiter(|limits| limits);
        store.set_fuel(MAX_FUEL)?;
        let mut linker = Linker::new(module.engine());
        linker.func_wrap(FAIL.0, FAIL.1, fail).map_err(wasmi::Error::from)?;
        let instance = linker.instantiate_and_start(&mut store, module)?;
        if let Ok(initialize) = instance.get_typed_func::<(), ()>(&store, "_initialize") {
            initialize.call(&mut store, ())?;
        }
        let memory = instance.get_memory(&store, MEMORY).ok_or(Fault::BadAddress)?;
        Ok(Sandbox {
            first_memory_bytes: memory.data_size(&store),
            reserve: instance.get_typed_func(&store, BUFFER)?,
            functions: names
                .map(|name| instance.get_typed_func(&store, &format!("{CALL}{name}")))
                .collect::<Result<_, _>>()?,
            buffer: (0, 0),
            store,
            instance,
            memory,
        })
    }

    pub fn describe(&mut self, name: &str) -> Result<&[u8], Fault> {
        let describe = self.instance.get_typed_func::<(), u64>(&self.store, &format!("{DESCRIBE}{name}"))?;
        let packed = describe.call(&mut self.store, ())?;
        self.region(packed)
    }

    /// Gives the function's answer, and the fuel that the function itself used.
    #[inline]
    pub fn call(&mut self, function: usize, arguments: &[u8]) -> (Result<&[u8], Fault>, u64) {
        let fuel = (MAX_FUEL + FUEL_PER_ARGUMENT_BYTE * arguments.len() as u64).min(MAX_FUEL_WITH_ARGUMENTS);
        let mut used = 0;
        let packed = self.pass(arguments).and_then(|address| {
            self.store.set_fuel(fuel)?;
            let called = self.functions[function].call(&mut self.store, (address as u32, arguments.len() as u32));
            used = fuel - self.store.get_fuel()?;
            called.map_err(|error| match error.into() {
                Fault::OutOfFuel(_) => Fault::OutOfFuel(fuel),
                fault => fault,
            })
        });
        (packed.and_then(|packed| self.region(packed)), used)
    }

    #[inline]
    fn pass(&mut self, arguments: &[u8]) -> Result<usize, Fault> {
        if arguments.len() >= self.buffer.1 {
            let size = (arguments.len() + arguments.len() / 2).max(LEAST_BUFFER_BYTES);
            self.store.set_fuel(MAX_FUEL)?;
            let address = self.reserve.call(&mut self.store, u32::try_from(size).map_err(|_| Fault::OutOfMemory)?)?;
            self.buffer = (address as usize, size);
        }
        let address = self.buffer.0;
        let place = self.memory.data_mut(&mut self.store).get_mut(address..address + arguments.len());
        place.ok_or(Fault::BadAddress)?.copy_from_slice(arguments);
        Ok(address)
    }

    #[inline]
    fn region(&self, packed: u64) -> Result<&[u8], Fault> {
        region(self.memory.data(&self.store), (packed >> 32) as u32, packed as u32)
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.memory.data_size(&self.store)
    }

    #[inline]
    pub fn is_worth_keeping(&self) -> bool {
        self.memory_bytes() <= self.first_memory_bytes + MAX_KEPT_GROWTH_BYTES
    }
}

#[inline]
fn region(memory: &[u8], address: u32, length: u32) -> Result<&[u8], Fault> {
    memory.get(address as usize..address as usize + length as usize).ok_or(Fault::BadAddress)
}

fn fail(caller: Caller<'_, StoreLimits>, address: u32, length: u32) -> Result<(), wasmi::Error> {
    let memory = caller.get_export(MEMORY).and_then(Extern::into_memory);
    let message = region(memory.map_or(&[], |memory| memory.data(&caller)), address, length);
    Err(wasmi::Error::host(message.map_or_else(|fault| fault, |message| Fault::Panic(wire::message_text(message)))))
}
