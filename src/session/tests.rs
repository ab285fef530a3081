//! Tests every entry of the settings table.

use super::SETTINGS;
use crate::runtime::ErrorKind;
use crate::test_support::{create_example_session, query_csv, query_error};

#[test]
fn settings_can_be_set_and_reset_and_reject_invalid_values() {
    let mut session = create_example_session();
    // The cluster settings depend on the `cluster` feature.
    for setting in SETTINGS.iter().filter(|setting| !setting.name.starts_with("cluster")) {
        let (name, initial) = (setting.name, session.get(setting.name).unwrap());
        query_csv(&mut session, &format!("SET {name} = {}", setting.example));
        let changed = session.get(name).unwrap();
        for invalid_value in ["0", "-1", "'lots'", "''"] {
            assert_eq!(query_error(&mut session, &format!("SET {name} = {invalid_value}")).kind(), ErrorKind::Value);
        }
        assert_eq!(session.get(name).unwrap(), changed);
        assert_eq!(query_csv(&mut session, "SELECT count(*) AS n FROM S JOIN R ON id = hoge_id"), "n\n4\n");
        query_csv(&mut session, &format!("RESET {name}"));
        assert_eq!(session.get(name).unwrap(), initial);
    }
    assert_eq!(query_error(&mut session, "SET thread = 2").help(), Some("did you mean threads?"));
}
