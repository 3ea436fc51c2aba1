use std::{
    env,
    fs::{self, File},
    io,
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::Error;

pub const KAFKA_VERSION: &str = "4.4.0";
const COPY_JARS: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies";

/// The folder of Kafka's jars in the user's cache. Maven fetches them the first time.
pub fn install() -> Result<PathBuf, Error> {
    let home = cache()?.join(format!("kafka-{KAFKA_VERSION}"));
    let jars = home.join("libs");
    let mut missing = Vec::new();
    if which::which("java").is_err() {
        missing.push("Java 17 or later (`java`)");
    }
    if !jars.exists() && which::which("mvn").is_err() {
        missing.push("Maven (`mvn`)");
    }
    if !missing.is_empty() {
        return Err(Error::Missing(missing.join(" and ")));
    }
    if jars.exists() {
        return Ok(jars);
    }

    fs::create_dir_all(&home)?;
    let lock = File::create(home.join("lock"))?;
    lock.lock()?;
    if !jars.exists() {
        eprintln!("Fetching Apache Kafka {KAFKA_VERSION} into {} (once, about 55 MB)", home.display());
        let partial = tempfile::tempdir_in(&home)?;
        fs::write(partial.path().join("pom.xml"), include_str!("../pom.xml"))?;
        let maven = Command::new("mvn")
            .args(["-q", "-B", COPY_JARS, "-DoutputDirectory=libs", &format!("-Dkafka.version={KAFKA_VERSION}")])
            .current_dir(&partial)
            .stdin(Stdio::null())
            .output()?;
        if !maven.status.success() {
            return Err(Error::Download(String::from_utf8_lossy(&[maven.stdout, maven.stderr].concat()).into_owned()));
        }
        fs::rename(partial.path().join("libs"), &jars)?;
    }
    Ok(jars)
}

fn cache() -> io::Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.ok_or_else(|| io::Error::other("neither HOME nor XDG_CACHE_HOME is set"))?.join("millrace"))
}
