//! What `run` and `test` share: a topology on the engine's driver, with no broker.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use millrace_codec::Codecs;
use millrace_config::Settings;
use millrace_engine::{Driver, DriverSetup};
use millrace_expr::Functions;
use millrace_functions::Library;
use millrace_topology::{Diagnostic, Document, Parsed, Plan, Sources};

#[derive(clap::Args)]
pub struct Offline {
    /// A node's settings file, for its secrets, functions and Schema Registry [default: millrace.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// A secret for #hmacSha256; also MILLRACE_SECRET_NAME
    #[arg(long, value_name = "NAME=SECRET")]
    secret: Vec<String>,

    /// A WebAssembly module with custom functions; also MILLRACE_FUNCTIONS
    #[arg(long, value_name = "[NAME=]FILE")]
    functions: Vec<String>,

    /// A Schema Registry to check what sinks write against. Nothing is registered
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
}

pub struct Bench {
    pub functions: Functions,
    pub codecs: Codecs,
}

impl Offline {
    pub fn load(self) -> Result<Bench> {
        let config = self.config.map(|path| ["--config".into(), OsString::from(path)]);
        let registry = self.schema_registry.map(|url| ["--schema-registry".into(), url.into()]);
        let secrets = self.secret.into_iter().map(|secret| ["--secret".into(), secret.into()]);
        let modules = self.functions.into_iter().map(|module| ["--functions".into(), module.into()]);
        let flags = config.into_iter().chain(registry).chain(secrets).chain(modules);
        let settings = Settings::offline(flags.flatten())?;
        Ok(Bench {
            functions: Library::from_files(&settings.functions)?.added_to(&crate::serve::functions(&settings)),
            codecs: crate::serve::codecs(&settings)?.rehearsal(),
        })
    }
}

impl Bench {
    pub fn with_secrets(&self, secrets: &[(String, Vec<u8>)]) -> Self {
        Self { functions: self.functions.with_secrets(secrets.iter().cloned()), codecs: self.codecs.clone() }
    }

    /// Also gives the topology's warnings.
    pub fn driver(&self, document: &Document) -> Result<(Driver, Vec<Diagnostic>)> {
        let refuse = |problems: &[Diagnostic]| anyhow!("the topology is invalid\n\n{}", document.render(problems));
        let validated = Parsed::new(&document.json).validate_with_schemas(&self.functions, &self.codecs);
        ensure!(validated.is_valid(), refuse(&validated.diagnostics));
        let plan = Plan::new(&validated.topology, &Sources::single_partition(&validated.topology))
            .map_err(|problems| refuse(&problems))?;
        let setup = DriverSetup {
            codecs: self.codecs.clone(),
            functions: self.functions.clone(),
            stores_each_commit: false,
            ..DriverSetup::default()
        };
        Ok((Driver::new(Arc::new(plan), setup)?, validated.diagnostics))
    }
}
