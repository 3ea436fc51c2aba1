//! JSON Schema: references, defaults and misfits.

use serde_json::json;

use crate::support::*;

#[test]
fn sinks_fill_in_defaults_and_check_values() {
    let setup = Setup::new();
    let line = json!({
        "type": "object",
        "properties": { "sku": { "type": "string" }, "n": { "type": "integer", "minimum": 1, "default": 1 } },
        "required": ["sku", "n"],
        "additionalProperties": false,
    });
    setup.register("line", "JSON", line, json!([]));
    let schema = json!({
        "type": "object",
        "properties": {
            "lines": { "type": "array", "items": { "$ref": "types/line.json" } },
            "parent": { "oneOf": [{ "type": "null" }, { "$ref": "#" }] },
            "total": { "type": "number", "default": 0 },
        },
    });
    let references = json!([{ "name": "types/line.json", "subject": "line", "version": 1 }]);
    let prefix = setup.register("orders-value", "JSON", schema, references);
    let mut encoder = setup.encoder(TOPIC, json!("jsonSchema"));
    let mut write = |text| encode(&mut encoder, &value(text));

    let bytes =
        write(r#"{"parent":{"lines":[{"sku":"a"}]},"total":1.50,"big":123456789012345678901234567890}"#).unwrap();
    let filled =
        r#"{"parent":{"lines":[{"sku":"a","n":1}],"total":0},"total":1.50,"big":123456789012345678901234567890}"#;
    assert_eq!(bytes, [&prefix, filled.as_bytes()].concat());
    assert_eq!(shown(&Readers::new(&setup, "jsonSchema").read(&bytes).unwrap()), filled);

    assert_bad(write(r#"{"lines":[{}]}"#), "at `lines[0].sku`, the field is missing");
    assert_bad(write(r#"{"parent":{"lines":[{"sku":"a","n":0}]}}"#), "at `parent.lines[0].n`, must be >=1");
    assert_bad(write(r#"{"lines":[{"sku":"a","colour":1}]}"#), "colour");
    assert_bad(write(r#"{"total":"1"}"#), "at `total`, want number, but got string");
    assert_bad(setup.read("jsonSchema", &[&prefix[..], b"{"].concat()), "it ends after 1 bytes");
}

#[test]
fn a_reference_is_never_loaded_from_a_file() {
    let (setup, file) = (Setup::new(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "{}").unwrap();
    let schema = json!({ "$ref": format!("file://{}", file.path().display()) });
    let mut encoder = setup.encoder(TOPIC, json!({ "type": "jsonSchema", "schema": schema }));
    assert_outage(encode(&mut encoder, &value("1")), "not among the schema's references");
}
