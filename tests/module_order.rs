//! Checks that each top-level module imports only from those that `src/lib.rs` declares after it.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Returns the top-level modules from the highest to the lowest.
fn read_module_order(source_directory: &Path) -> Vec<String> {
    let crate_root = fs::read_to_string(source_directory.join("lib.rs")).unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    declaration.captures_iter(&crate_root).map(|captures| captures[1].to_owned()).collect()
}

/// Returns the items of the crate root that `source` names outside comments and its inline tests. `depth` is the number of
/// `super::` prefixes that lead from the file's module to the root.
fn find_root_references(source: &str, depth: usize) -> Vec<String> {
    let product_code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = product_code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect();
    let reference = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})([[:word:]]+|\{{[^;]*)")).unwrap();
    let first_segment = Regex::new(r"(?:^|[{,][[:space:]]*)([[:word:]]+)").unwrap();
    let paths = reference.captures_iter(&code).map(|captures| captures.get(1).unwrap().as_str());
    paths.flat_map(|path| first_segment.captures_iter(path).map(|captures| captures[1].to_owned())).collect()
}

/// Returns the modules above `module` in `order` that `source` imports from.
fn find_upward_imports(order: &[String], module: &str, source: &str, depth: usize) -> Vec<String> {
    let higher_modules = &order[..order.iter().position(|name| name == module).expect(module)];
    let resolve_reexport = |name: String| if name == "Session" { "session".into() } else { name };
    let references = find_root_references(source, depth).into_iter().map(resolve_reexport);
    references.filter(|name| higher_modules.contains(name)).collect()
}

#[test]
fn imports_point_down_the_module_order() {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (order, mut violations) = (read_module_order(&source_directory), Vec::new());
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(source_directory.to_str().unwrap()));
    for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
        let relative_path = path.strip_prefix(&source_directory).unwrap().with_extension("");
        let segments: Vec<&str> =
            relative_path.iter().map(|segment| segment.to_str().unwrap()).filter(|&segment| segment != "mod").collect();
        if matches!(segments[..], ["lib" | "main"]) || segments.contains(&"tests") {
            continue;
        }
        let imports = find_upward_imports(&order, segments[0], &fs::read_to_string(&path).unwrap(), segments.len());
        violations.extend(imports.iter().map(|module| format!("{} imports {module}", path.display())));
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn every_form_of_upward_import_is_detected() {
    let order = ["session", "exec", "table"].map(String::from);
    for (source, expected) in [
        ("use crate::session::Outcome;", &["session"][..]),
        ("let session = crate::Session::new();", &["session"]),
        ("use crate::{\n    table::Batch,\n    session::Outcome,\n};", &["session"]),
        ("use super::super::session::Outcome;", &["session"]),
        ("use super::session;\nuse crate::table::Batch;\n/// See [`crate::session`].", &[]),
    ] {
        assert_eq!(find_upward_imports(&order, "exec", source, 2), expected, "{source}");
    }
}
