//! Tests of `.why`, `.unmatched`, `.keys`, the match summary, the join warnings, `expect_joins` and `expect_matches`.

#[path = "../common/mod.rs"]
mod common;
mod expectations;
mod findings;
mod fixes;
mod keys;
mod planted;
mod schemas;
mod warnings;

use common::TestDirectory;

const FILES: [(&str, &str); 12] = [
    ("orders.csv", "n,customer,total\n1,C1,10\n2,C1,20\n3,C2 ,5\n4,c3,7\n5,,1\n6,C9,2\n7,C4,8\n"),
    ("customers.csv", "id,city,credit\nC1,York,15\nC2,Bath,15\nC3,York,15\nC4,Bath,15\nC7,Leeds,15\n"),
    ("cities.csv", "name,region\nYork,North\nleeds,North\n"),
    ("tags.csv", "who,tag\nC1,x\nC1,y\nC1,z\nC4,x\n"),
    ("invoices.csv", "ref\nINV-41\nINV-42\nINV-99\n"),
    ("payments.csv", "invoice\n41\n42\n43\n"),
    ("zips.csv", "zip\n2134\n501\nK1A\nM5V\n"),
    ("areas.csv", "zip\n02134\n00501\n"),
    ("trades.csv", "sym,t\nA,5\nA,1\nB,7\n"),
    ("quotes.csv", "sym,t\nA,2\nA,4\nA,9\n"),
    ("marks.csv", "k\n-\n0\nNew York\n"),
    ("signs.csv", "k\n?\nYork\n"),
];

/// Runs the script `text` over [`FILES`], and returns its stdout and stderr.
fn run_script(text: &str) -> (String, String) {
    let run = TestDirectory::with_files(&FILES).run_joinsh(&FILES.map(|(name, _)| name), text);
    (run.stdout, run.stderr)
}

/// Runs `query` and then the dot command `command`, and returns the command's rows without the header.
fn run_command_after_query(query: &str, command: &str) -> Vec<String> {
    let (out, err) = run_script(&format!("CREATE TABLE t AS SELECT 1 AS one {query};\n{command}\n"));
    assert!(!err.contains("error:"), "{query}: {err}");
    out.lines().skip(1).map(String::from).collect()
}
