//! Key discovery with `.keys`.

use joinsh::diagnose::KeyMatch;

use crate::common::TestDirectory;
use crate::run_script;

#[test]
fn keys_command_finds_simple_composite_and_foreign_keys() {
    assert_eq!(run_script(".keys tags customers\n").0.lines().nth(1), Some("who,id,4,2,many-to-one"));

    let directory = TestDirectory::with_files(&[
        ("sales.csv", "shop,sku,sold\nx,p,1\nx,p,2\nx,q,3\ny,p,4\ny,q,1\n"),
        ("prices.csv", "shop,sku,price\nx,p,1.5\nx,q,2.5\ny,p,3.5\ny,q,4.5\n"),
    ]);
    let out = directory.run_joinsh(&["sales.csv", "prices.csv"], ".keys sales prices\n").stdout;
    assert_eq!(out.lines().nth(1), Some("shop + sku,shop + sku,5,4,many-to-one"));

    // There is no table of agents or guides, and their ids overlap the shop ids only by coincidence.
    let numeric_directory = TestDirectory::with_files(&[
        ("sales.csv", "shop_id,agent_id\n1,2\n1,2\n3,1\n"),
        ("shops.csv", "shop_id\n1\n2\n3\n"),
        ("visits.csv", "guide_id\n2\n2\n3\n"),
    ]);
    let out = numeric_directory.run_joinsh(&["sales.csv", "shops.csv", "visits.csv"], ".keys\n").stdout;
    assert_eq!(Vec::from_iter(out.lines().skip(1)), ["sales.shop_id,shops.shop_id,3,2,many-to-one"]);

    let shop_files = ["customers", "order_lines", "orders", "products"]
        .map(|table| format!("{}/data/shop/{table}.csv", env!("CARGO_MANIFEST_DIR")));
    let out = directory.run_joinsh(&shop_files.each_ref().map(String::as_str), ".keys\n").stdout;
    let pairs: Vec<_> = out.lines().skip(1).map(|row| row.split(',').take(2).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        pairs,
        ["order_lines.order_id orders.id", "order_lines.sku products.sku", "orders.customer_id customers.id"]
    );
}

#[test]
fn keys_command_requires_evidence_for_small_integers() {
    let generate_file = |header: &str, row_count: usize, format_row: fn(usize) -> String| {
        (1..=row_count).fold(format!("{header}\n"), |file, row| file + &format_row(row) + "\n")
    };
    let directory = TestDirectory::with_files(&[
        ("routes.csv", &(generate_file("route_id", 30, |row| row.to_string()) + "7A\n")),
        ("stops.csv", &generate_file("stop_id,boarding", 90, |row| format!("{row},{}", row % 3))),
        ("transfers.csv", &generate_file("from_stop_id,kind", 9, |row| format!("{},2", 7 * row))),
        (
            "trips.csv",
            &generate_file("route_id,direction_id,sequence", 200, |row| {
                format!("{},{},{}", 1 + row % 30, row % 2, row % 20)
            }),
        ),
    ]);
    let session = &mut directory.create_session();
    let format_pairs =
        |matches: Vec<KeyMatch>| Vec::from_iter(matches.iter().map(|pair| pair.columns.concat().join(" ")));
    assert_eq!(
        format_pairs(session.key_map().unwrap()),
        ["transfers.from_stop_id stops.stop_id", "trips.route_id routes.route_id"]
    );
    assert_eq!(format_pairs(session.keys("trips", "routes").unwrap()), ["route_id route_id"]);
}

#[test]
fn keys_command_finds_references_among_many_tables() {
    let directory = TestDirectory::with_files(&[]);
    for table in 0..40 {
        let rows: String = (1..=12).map(|row| format!("{row},{},name{row}\n", 1 + row % 5)).collect();
        directory.write(&format!("t{table}x.csv"), format!("id,t{}x_id,label{table}\n{rows}", table + 1));
    }
    let matches = directory.create_session().key_map().unwrap();
    for table in 0..39 {
        let expected = [format!("t{table}x.t{}x_id", table + 1), format!("t{}x.id", table + 1)];
        assert!(matches.iter().any(|pair| pair.columns.concat() == expected), "{expected:?}");
    }
}
