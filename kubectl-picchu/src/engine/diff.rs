//! What a write would change, as a unified diff. It needs only the right to read.

use picchu::plan::{Action, Change};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Connection, Fault};

pub(super) async fn of(connection: &Connection, action: &Action) -> Result<String, Fault> {
    let before: Option<Value> = connection.get(&action.object).await?;
    let mut after = before.clone().unwrap_or_default();
    match &action.change {
        Change::Create(fields)
        | Change::Apply(fields)
        | Change::ApplyOver(_, fields)
        | Change::Patch(_, fields) => {
            json_patch::merge(&mut after, fields);
        }
        Change::Replace(_, object) => after = object.clone(),
        Change::ReplaceStatus(_, status) => after["status"] = status.clone(),
        Change::Delete(_) => after = Value::Null,
    }
    let mut before = before.unwrap_or_default();
    if action.object.resource.kind == "Secret" {
        conceal(&mut before, &mut after);
    }
    let (before, after) = (yaml(before)?, yaml(after)?);
    let (live, planned) = (format!("live/{}", action.object), format!("planned/{}", action.object));
    Ok(TextDiff::from_lines(&before, &after).unified_diff().header(&live, &planned).to_string())
}

/// Shows which of a Secret's values change, and none of them.
fn conceal(before: &mut Value, after: &mut Value) {
    for (key, value) in after.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        *value = if before["data"][key] == *value { "(hidden)" } else { "(hidden, new)" }.into();
    }
    let old = before.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten();
    old.for_each(|(_, value)| *value = "(hidden)".into());
}

fn yaml(mut object: Value) -> Result<String, Fault> {
    if object.is_null() {
        return Ok(String::new());
    }
    // These repeat the whole object, and would crowd the lines around a change.
    json_patch::merge(&mut object, &json!({ "metadata": { "managedFields": null } }));
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    serde_saphyr::to_string(&object).map_err(|error| Fault::Answer(error.to_string()))
}
