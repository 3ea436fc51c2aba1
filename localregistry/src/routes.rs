//! The part of Confluent's REST API that clients and everyday tools use.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::catalog::{Catalog, Level, Source, Stored, Version};
use crate::error::{Error, Result};

struct Shared {
    catalog: Mutex<Catalog>,
    file: Option<PathBuf>,
}

type Registry = State<Arc<Shared>>;
type Body<T> = std::result::Result<Json<T>, JsonRejection>;
type Reply = Result<Json<Value>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    /// Text, since clients spell true in more than one way.
    deleted: String,
    permanent: String,
    format: String,
}

#[derive(Deserialize)]
struct Config {
    compatibility: Level,
}

pub(crate) fn router(catalog: Catalog, file: Option<PathBuf>) -> Router {
    Router::new()
        .route("/", get(async || Json(json!({}))))
        .route("/mode", get(async || Json(json!({ "mode": "READWRITE" }))))
        .route("/config", get(config).put(set_config))
        .route("/config/{subject}", get(config).put(set_config))
        .route("/schemas", get(all_schemas))
        .route("/schemas/types", get(async || Json(["AVRO", "JSON", "PROTOBUF"])))
        .route("/schemas/ids/{id}", get(schema_by_id))
        .route("/schemas/ids/{id}/versions", get(versions_of_id))
        .route("/schemas/guids/{guid}", get(schema_by_guid))
        .route("/schemas/guids/{guid}/ids", get(ids_of_guid))
        .route("/subjects", get(subjects))
        .route("/subjects/{subject}", post(find).delete(delete_subject))
        .route("/subjects/{subject}/versions", get(versions).post(register))
        .route("/subjects/{subject}/versions/{version}", get(version).delete(delete_version))
        .route("/subjects/{subject}/versions/{version}/schema", get(bare_schema))
        .route("/compatibility/subjects/{subject}/versions", post(compatibility))
        .route("/compatibility/subjects/{subject}/versions/{version}", post(compatibility))
        .fallback(async || Error::new(404, "HTTP 404 Not Found"))
        .with_state(Arc::new(Shared { catalog: Mutex::new(catalog), file }))
}

impl Shared {
    /// A change counts only once it is saved: an id that a restart forgot would go to another schema.
    fn change<T>(&self, change: impl FnOnce(&mut Catalog) -> Result<T>) -> Result<T> {
        let mut catalog = self.catalog.lock();
        let mut changed = catalog.clone();
        let outcome = change(&mut changed)?;
        if let Some(file) = &self.file {
            changed
                .save(file)
                .map_err(|error| Error::new(50001, format!("cannot write {}: {error}", file.display())))?;
        }
        *catalog = changed;
        Ok(outcome)
    }
}

fn is_true(text: &str) -> bool {
    text.eq_ignore_ascii_case("true")
}

fn content<T>(body: Body<T>) -> Result<T> {
    body.map(|Json(body)| body)
        .map_err(|rejection| Error::new(rejection.status().as_u16().into(), rejection.body_text()))
}

fn schema_json(catalog: &Catalog, stored: &Stored, options: &Options) -> Result<Value> {
    let Stored { id, guid, source, .. } = stored;
    let serialized = if options.format == "serialized" { catalog.parse(source)?.serialized() } else { None };
    let schema = serialized.as_ref().unwrap_or(&source.schema);
    Ok(
        json!({ "id": id, "guid": guid, "schemaType": source.schema_type, "schema": schema, "references": source.references }),
    )
}

fn version_json(catalog: &Catalog, subject: &str, version: Version, options: &Options) -> Result<Value> {
    let mut json = schema_json(catalog, catalog.by_id(version.id)?, options)?;
    (json["subject"], json["version"]) = (subject.into(), version.version.into());
    Ok(json)
}

async fn config(registry: Registry, subject: Option<Path<String>>) -> Json<Value> {
    let catalog = registry.catalog.lock();
    Json(json!({ "compatibilityLevel": subject.map_or(catalog.level, |subject| catalog.level_of(&subject)) }))
}

async fn set_config(registry: Registry, subject: Option<Path<String>>, body: Body<Config>) -> Reply {
    let level = content(body)?.compatibility;
    registry.change(|catalog| {
        match subject {
            Some(Path(subject)) => drop(catalog.subject_levels.insert(subject, level)),
            None => catalog.level = level,
        }
        Ok(Json(json!({ "compatibility": level })))
    })
}

async fn all_schemas(registry: Registry, Query(options): Query<Options>) -> Reply {
    let catalog = registry.catalog.lock();
    let all = catalog.all_versions().map(|(subject, version)| version_json(&catalog, subject, version, &options));
    all.collect::<Result<_>>().map(Json)
}

async fn schema_by_id(registry: Registry, Path(id): Path<u32>, Query(options): Query<Options>) -> Reply {
    let catalog = registry.catalog.lock();
    schema_json(&catalog, catalog.by_id(id)?, &options).map(Json)
}

async fn versions_of_id(registry: Registry, Path(id): Path<u32>) -> Reply {
    let catalog = registry.catalog.lock();
    catalog.by_id(id)?;
    let users = catalog.all_versions().filter(|(_, version)| version.id == id);
    Ok(Json(users.map(|(subject, version)| json!({ "subject": subject, "version": version.version })).collect()))
}

async fn schema_by_guid(registry: Registry, Path(guid): Path<String>, Query(options): Query<Options>) -> Reply {
    let catalog = registry.catalog.lock();
    let mut json = schema_json(&catalog, catalog.by_guid(&guid)?, &options)?;
    // A GUID spans contexts and an id does not, so Confluent's registry gives none here.
    json.as_object_mut().map(|members| members.remove("id"));
    Ok(Json(json))
}

async fn ids_of_guid(registry: Registry, Path(guid): Path<String>) -> Reply {
    Ok(Json(json!([{ "context": ".", "id": registry.catalog.lock().by_guid(&guid)?.id }])))
}

async fn subjects(registry: Registry) -> Json<BTreeSet<String>> {
    Json(registry.catalog.lock().all_versions().map(|(subject, _)| subject.to_owned()).collect())
}

async fn find(
    registry: Registry,
    Path(subject): Path<String>,
    Query(options): Query<Options>,
    body: Body<Source>,
) -> Reply {
    let catalog = registry.catalog.lock();
    version_json(&catalog, &subject, catalog.find(&subject, &content(body)?)?, &options).map(Json)
}

async fn register(
    registry: Registry,
    Path(subject): Path<String>,
    Query(options): Query<Options>,
    body: Body<Source>,
) -> Reply {
    registry.change(|catalog| {
        let version = catalog.register(&subject, content(body)?)?;
        version_json(catalog, &subject, version, &options).map(Json)
    })
}

async fn versions(registry: Registry, Path(subject): Path<String>, Query(options): Query<Options>) -> Reply {
    let versions = registry.catalog.lock().versions(&subject, is_true(&options.deleted))?;
    Ok(Json(versions.iter().map(|version| version.version).collect()))
}

async fn version(
    registry: Registry,
    Path((subject, wanted)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> Reply {
    let catalog = registry.catalog.lock();
    version_json(&catalog, &subject, catalog.version(&subject, &wanted, is_true(&options.deleted))?, &options).map(Json)
}

async fn bare_schema(registry: Registry, Path((subject, wanted)): Path<(String, String)>) -> Result<String> {
    let catalog = registry.catalog.lock();
    Ok(catalog.by_id(catalog.version(&subject, &wanted, false)?.id)?.source.schema.clone())
}

async fn delete_subject(registry: Registry, Path(subject): Path<String>, Query(options): Query<Options>) -> Reply {
    registry.change(|catalog| Ok(Json(catalog.delete(&subject, None, is_true(&options.permanent))?.into())))
}

async fn delete_version(
    registry: Registry,
    Path((subject, wanted)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> Reply {
    registry
        .change(|catalog| Ok(Json(catalog.delete(&subject, Some(&wanted), is_true(&options.permanent))?.pop().into())))
}

#[derive(Deserialize)]
struct Compared {
    subject: String,
    version: Option<String>,
}

async fn compatibility(
    registry: Registry,
    Path(Compared { subject, version }): Path<Compared>,
    body: Body<Source>,
) -> Reply {
    let catalog = registry.catalog.lock();
    let version = version.map(|wanted| catalog.version(&subject, &wanted, false)).transpose()?;
    let cause = catalog.incompatibility(&subject, version, &content(body)?)?;
    Ok(Json(json!({ "is_compatible": cause.is_none(), "messages": Vec::from_iter(cause) })))
}
