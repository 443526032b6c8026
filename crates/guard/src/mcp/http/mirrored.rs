//! The arguments that a tool's schema marks with `x-mcp-header`, and the rules for that mark.

use serde_json::Value;
use ureq::http::HeaderName;

pub(super) const MARK: &str = "x-mcp-header";

/// JSON Schema's keywords that hold a schema or a list of them. Others, such as `default`, hold data.
const APPLICATORS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Those that hold schemas by name, apart from `properties`.
const DICTIONARIES: [&str; 4] = ["$defs", "definitions", "dependentSchemas", "patternProperties"];

pub(super) struct Mirrored {
    pub path: Vec<String>,
    pub header: HeaderName,
}

/// The error says which rule a mark breaks.
pub(super) fn find_mirrored(schema: &Value) -> Result<Vec<Mirrored>, &'static str> {
    let mut found: Vec<Mirrored> = Vec::new();
    // A schema has a path only as long as nothing but `properties` leads to it.
    let mut pending = vec![(schema, Some(Vec::<String>::new()))];
    while let Some((schema, path)) = pending.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let named = value.as_object().into_iter().flatten();
            if keyword == "properties" {
                let longer = |name: &String| Some([path.clone()?, vec![name.clone()]].concat());
                pending.extend(named.map(|(name, schema)| (schema, longer(name))));
            } else if DICTIONARIES.contains(&&**keyword) {
                pending.extend(named.map(|(_, schema)| (schema, None)));
            } else if APPLICATORS.contains(&&**keyword) {
                let schemas = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                pending.extend(schemas.iter().map(|schema| (schema, None)));
            }
        }
        let Some(mark) = schema.get(MARK) else { continue };
        let path = path.filter(|path| !path.is_empty()).ok_or("is not on a plain property")?;
        let name = mark.as_str().filter(|name| !name.is_empty());
        let header = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
        let header = header.ok_or("is not a valid header name")?;
        if !matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean")) {
            return Err("is not on a string, an integer or a boolean");
        }
        if found.iter().any(|other| other.header == header) {
            return Err("names one header twice");
        }
        found.push(Mirrored { path, header });
    }
    Ok(found)
}
