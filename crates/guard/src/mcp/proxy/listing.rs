//! What the proxy changes in a server's account of itself.

use tailspool_mcp::Tools;
use tailspool_parse::json;
use tailspool_parse::json::{Json, Object};

/// A result of `initialize` or `server/discover` that offers tools. None if it does already.
pub(super) fn offering_tools(result: &str) -> Option<String> {
    let result = Object::parse(result)?;
    let capabilities = Object::parse(result.get("capabilities")?)?;
    let offered = capabilities.get("tools").is_some_and(|tools| tools != "null");
    let capabilities = (!offered).then(|| capabilities.with("tools", "{}").to_string())?;
    Some(result.with("capabilities", capabilities).to_string())
}

/// A page of `tools/list` with our tools on the first, and with no `outputSchema`: clients refuse a
/// result that has one and no `structuredContent`, as a cut result has not. Also says whether the
/// server listed tools of our names, and so is Tailspool too.
pub(super) fn with_our_tools(result: &str, ours: &Tools, is_first: bool) -> Option<(String, bool)> {
    let result = Object::parse(result)?;
    let (mut tools, mut had_ours) = (Vec::new(), false);
    let listed = Some(Json::unchecked(result.get("tools")?)).filter(|list| list.is_array())?;
    for json in listed.elements().map(Json::raw) {
        let mut tool = Object::parse(json).unwrap_or_default();
        if tool.string("name").is_some_and(|name| ours.named(&name).is_some()) {
            had_ours = true;
        } else {
            tools.push(tool.remove("outputSchema").map_or(json.to_owned(), |_| tool.to_string()));
        }
    }
    if is_first {
        tools.extend(ours.definitions().iter().map(ToString::to_string));
    }
    Some((result.with("tools", json::array(&tools)).to_string(), had_ours))
}
