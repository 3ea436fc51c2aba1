mod documents;
mod edits;
mod mistakes;
mod planning;
mod published;

use serde_json::{Value as Json, json};

fn topology(nodes: Json) -> Json {
    json!({ "name": "test", "nodes": nodes })
}
