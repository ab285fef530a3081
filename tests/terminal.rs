//! Tests the REPL through a real pseudo-terminal.

mod common;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use common::TestDirectory;
use rexpect::session::PtySession;

/// Enables bracketed paste. The line editor emits it each time it starts reading.
const PROMPT_READY: &str = "\x1b[?2004h";
/// Disables bracketed paste. The line editor emits it when the input is complete.
const INPUT_ACCEPTED: &str = "\x1b[?2004l";

struct Terminal(PtySession);

impl Terminal {
    /// Starts the binary with `NO_COLOR` set to `no_color`, and returns the terminal and the greeting.
    fn start(directory: &TestDirectory, arguments: &[&str], no_color: &str) -> (Self, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_joinsh"));
        command
            .args(arguments)
            .current_dir(directory.root())
            .env("HOME", directory.root())
            .env_remove("JOINSH_HISTORY");
        command.env("TERM", "xterm").env("NO_COLOR", no_color);
        let mut terminal = Self(rexpect::session::spawn_command(command, Some(120_000)).unwrap());
        let greeting = terminal.read_until(PROMPT_READY);
        (terminal, greeting)
    }

    fn start_without_color(directory: &TestDirectory, arguments: &[&str]) -> Self {
        Self::start(directory, arguments, "1").0
    }

    fn send_keys(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    /// Returns the output before the next occurrence of `text`. rexpect yields one `char` per byte, so decode as UTF-8.
    fn read_until(&mut self, text: &str) -> String {
        let bytes = self.0.exp_string(text).unwrap().chars().map(|byte| byte as u8).collect();
        String::from_utf8(bytes).unwrap()
    }

    /// Sends `keys`, and returns all output before the next prompt.
    fn send_and_read(&mut self, keys: &str) -> String {
        self.send_keys(keys);
        self.read_until(PROMPT_READY)
    }

    #[track_caller]
    fn assert_output(&mut self, keys: &str, expected: &[&str]) -> String {
        let screen = self.send_and_read(keys);
        assert!(expected.iter().all(|text| screen.contains(text)), "{keys:?} should show {expected:?}:\n{screen}");
        screen
    }

    fn send_and_expect_exit(mut self, keys: &str) {
        self.send_keys(keys);
        self.0.exp_eof().unwrap();
        assert!(matches!(self.0.process().wait().unwrap(), rexpect::process::WaitStatus::Exited(_, 0)));
    }
}

fn generate_number_csv(row_count: usize) -> String {
    (1..=row_count).fold("k\n".to_owned(), |text, row| text + &format!("{row}\n"))
}

#[test]
fn first_session_on_example_tables_succeeds() {
    let directory = TestDirectory::with_files(&[("t.csv", "id;price\n1;1,50\n")]);
    let (mut terminal, greeting) = Terminal::start(&directory, &[], "1");
    let suggested = greeting.split_once("Try: ").unwrap().1.trim().replace(" INNER", "\rINNER");
    terminal.assert_output(&format!("{suggested}\r"), &["│ text │", "│ a3   │ c4   │", "4 rows · R: 3 of 4 matched"]);
    terminal.assert_output("SELECT hoeg FROM R; SELECT 1;\r", &["error: ", "^^^^", "hoge"]);
    terminal.assert_output(
        ".why\r",
        &["│ R     │ no partner   │      1 │", "R, no partner: 4 on line 5", "2 on lines 3 and 4"],
    );
    terminal.assert_output("SELECT 'C2 ' AS k;\r", &["│ C2␣  │"]);
    // Type-ahead input is not lost.
    terminal.send_and_read("SELECT 1;\rSELECT 20 + 2;\r");
    terminal.assert_output("", &[" 22 │"]);
    terminal.assert_output(".load t.csv\r", &["t: 1 row from t.csv", "id BIGINT, price DECIMAL("]);
    terminal.assert_output("CREATE TABLE u AS FROM R;\r", &["4 rows added to u"]);
    terminal
        .assert_output("\x1b[200~SELECT\t6 * 7;\n.mode csv\nSELECT 'a' || chr(27);\x1b[201~\r", &[" 42 │", "a\\u{1b}"]);
    terminal.send_and_read("half a thought\x03");
    terminal.assert_output("\\d R\r", &["CREATE TABLE R ("]);
    terminal.assert_output("\\pset\r", &["there is no command"]);
    terminal.assert_output(".help explain\r", &["EXPLAIN [ANALYZE]"]);
    terminal.assert_output("help\r", &[".unmatched TABLE"]);
    terminal.send_and_expect_exit("exit\r");
}

#[test]
fn no_color_disables_colors() {
    let directory = TestDirectory::with_files(&[]);
    for (no_color, is_colored) in [("", true), ("1", false)] {
        let screen = Terminal::start(&directory, &[], no_color).0.send_and_read("SELECT NULL AS n; SELECT nope;\r");
        assert_eq!(screen.contains("\x1b[2mNULL\x1b[0m"), is_colored, "{screen}");
        assert_eq!(screen.contains("\x1b[32mSELECT"), is_colored, "{screen}");
        assert_eq!(screen.contains("\x1b[0m"), is_colored, "{screen}");
    }
}

#[test]
fn tab_completes_commands_and_sql() {
    let directory = TestDirectory::with_files(&[
        ("orders.csv", "id,customer_id,Order Date\n1,7,x\n"),
        ("customers.csv", "id,name\n7,Old Mill\n"),
    ]);
    let mut terminal = Terminal::start_without_color(&directory, &["orders.csv", "customers.csv"]);
    for (keys, completed) in [
        (".unm\t cu\t", ".unmatched customers"),
        (".load ord\t --skip-f\t", ".load orders.csv --skip-footer"),
        (".mode ma\t", ".mode markdown"),
        (".help leve\t", ".help levenshtein"),
        ("sel\t strip_a\t", "select strip_accents("),
        ("FROM 'cus\t", "FROM 'customers.csv"),
        ("SELECT 1; FROM ord\t o WHERE o.ord\t", "FROM orders o WHERE o.\"Order Date\""),
        ("SELECT  FROM customers AS c\x01\x1bf\x06c.n\t", "SELECT c.name FROM customers AS c"),
        ("FROM orders o JOIN customers c ON \t", "ON o.customer_id = c.id"),
        ("FROM orders j\t customers USING (\t", "FROM orders join customers USING (id"),
        ("SELECT * FR\t", "SELECT * FROM"),
        ("FROM customers WHER\t id IL\t", "FROM customers WHERE id ILIKE"),
        ("FROM customers WHERE id = 7 AND name NO\t", "AND name NOT"),
        ("SET join\t = 'so\t", "SET join_algorithm = 'sort_merge'"),
    ] {
        // Ctrl-L redraws the line, and Ctrl-C discards it.
        terminal.assert_output(&format!("{keys}\x0c\x03"), &[completed]);
    }
}

#[test]
fn history_persists_with_owner_only_permissions() {
    let directory = TestDirectory::with_files(&[]);
    let mut first = Terminal::start_without_color(&directory, &[]);
    first.send_and_read("SELECT 6 *\r7;\r");
    first.send_and_read("SELECT 5 + 5;\r");
    first.send_and_expect_exit("\x04");
    assert_eq!(directory.join(".joinsh_history").metadata().unwrap().permissions().mode() & 0o077, 0);
    let mut second = Terminal::start_without_color(&directory, &[]);
    second.assert_output("\x1b[A\r", &[" 10 │"]);
    second.assert_output("\x126 *\r", &[" 42 │"]);
}

#[test]
fn results_fit_the_screen() {
    let names: Vec<String> = (1..=60).map(|n| format!("column_{n}")).collect();
    let wide = format!("{}\n{}\n", names.join(","), vec!["x".repeat(90); 60].join(","));
    let directory = TestDirectory::with_files(&[("long.csv", &generate_number_csv(30_000)), ("wide.csv", &wide)]);
    let mut terminal = Terminal::start_without_color(&directory, &["long.csv", "wide.csv"]);
    let screen = terminal.assert_output("FROM long;\r", &[" 20 │", " 29981 │", " 30000 │", "30,000 rows (40 shown)"]);
    assert!(!screen.contains(" 21 │") && !screen.contains(" 29980 │"));
    assert!(!terminal.assert_output("FROM long LIMIT 40;\r", &[" 21 │", "40 rows"]).contains("shown"));
    let screen = terminal.assert_output("FROM wide;\r", &["column_1 ", "column_60 ", "x…", "60 columns (3 shown)"]);
    assert!(screen.lines().filter(|line| line.starts_with('│')).all(|line| line.chars().count() == 80), "{screen}");
    terminal.assert_output(".maxrows 3\r", &[]);
    terminal.assert_output("FROM long;\r", &[" 2 │\r\n│      ⋮ │\r\n│  30000 │"]);
    terminal.assert_output(".mode line\r", &[]);
    terminal.assert_output("FROM wide;\r", &[&format!("column_30 = {}", "x".repeat(90))]);
}

#[test]
fn reports_show_every_column() {
    let directory = TestDirectory::with_files(&[
        ("order_lines.csv", "order_id,price\n1,1.25\n1,2.5\n2,7\n"),
        ("orders.csv", "id,placed\n1,2026-01-01 10:00:00\n2,2026-01-02 11:00:00\n"),
    ]);
    let mut terminal = Terminal::start_without_color(&directory, &["order_lines.csv", "orders.csv"]);
    for (keys, table_count, expected) in [
        (".keys\r", 1, ["│ order_lines.order_id │ orders.id │       3 │       2 │ many-to-one │", "right_ │"]),
        ("SUMMARIZE orders;\r", 3, ["│ 2026-01-01 10:00:00 │ 2026-01-02 11:00:00 │", "distinct_values"]),
    ] {
        let screen = terminal.assert_output(keys, &expected);
        assert!(screen.matches('┌').count() == table_count && !screen.contains('…'), "{screen}");
        assert!(screen.lines().filter(|line| line.starts_with('│')).all(|line| line.chars().count() <= 80), "{screen}");
    }
}

/// The README wraps long lines, so whitespace is normalized before comparing.
#[test]
fn readme_transcripts_match_terminal_output() {
    let (readme, directory) = (include_str!("../README.md"), TestDirectory::with_files(&[]));
    std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/data"), directory.join("data")).unwrap();
    let normalize_whitespace = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let transcripts: Vec<_> = readme.split("```").filter_map(|block| block.strip_prefix("text\n$ joinsh")).collect();
    assert_eq!(transcripts.len(), 2);
    for transcript in transcripts {
        let mut exchanges = transcript.split("joinsh> ");
        let (arguments, expected_greeting) = exchanges.next().unwrap().split_once('\n').unwrap();
        let (mut terminal, actual_greeting) =
            Terminal::start(&directory, &Vec::from_iter(arguments.split_whitespace()), "1");
        assert_eq!(normalize_whitespace(&actual_greeting), normalize_whitespace(expected_greeting));
        for exchange in exchanges {
            let end = if exchange.starts_with('.') {
                exchange.find('\n')
            } else {
                exchange.find(";\n").map(|offset| offset + 1)
            };
            let (input, expected_output) = exchange.split_at(end.unwrap());
            let screen = terminal.send_and_read(&(input.replace('\n', "\r") + "\r"));
            assert_eq!(
                normalize_whitespace(screen.rsplit(INPUT_ACCEPTED).next().unwrap()),
                normalize_whitespace(expected_output),
                "{input}"
            );
        }
    }
}

#[test]
fn ctrl_c_cancels_current_and_remaining_statements() {
    let directory = TestDirectory::with_files(&[("a.csv", &generate_number_csv(300_000))]);
    let mut terminal = Terminal::start_without_color(&directory, &["a.csv"]);
    terminal.send_keys("SELECT count(*) FROM a x JOIN a y ON (x.k * y.k) % 1000003 = 5; DROP TABLE a;\r");
    // The progress bar shows that the join is running.
    terminal.read_until("running");
    terminal.assert_output("\x03", &["error: cancelled"]);
    terminal.assert_output("SELECT max(k) FROM a;\r", &["300000"]);
}

#[test]
fn large_file_is_previewed_only_on_screen() {
    let row = format!("+1.50,{}\n", "x".repeat(4000));
    let directory = TestDirectory::with_files(&[("big.csv", &format!("k,v\n{}", row.repeat(9000)))]);
    let mut terminal = Terminal::start_without_color(&directory, &["big.csv"]);
    terminal.assert_output("SELECT k AS price FROM big LIMIT 2;\r", &["price", "+1.50", "2 rows · preview"]);
    terminal.send_and_read(".once out.csv\r");
    terminal.send_and_read("SELECT k FROM big LIMIT 1;\r");
    assert_eq!(directory.read("out.csv"), "k\n1.50\n");
    assert!(!terminal.assert_output("SELECT k FROM big LIMIT 2;\r", &["decimal"]).contains("preview"));
}

#[test]
fn control_characters_are_escaped_when_output_path_is_a_terminal() {
    let directory = TestDirectory::with_files(&[]);
    let mut terminal = Terminal::start_without_color(&directory, &[]);
    for path in ["/dev/stdout", "/dev/tty"] {
        let screen =
            terminal.assert_output(&format!("COPY (SELECT chr(27) || upper(']0;x') AS a) TO '{path}';\r"), &["]0;X"]);
        assert!(!screen.contains("\x1b]0;X"), "{screen:?}");
    }
    terminal.send_and_expect_exit("\x04");
}

#[test]
fn mistyped_input_never_ends_the_session() {
    let directory = TestDirectory::with_files(&[]);
    let mut terminal = Terminal::start_without_color(&directory, &[]);
    terminal.send_and_read("CREATE TABLE work AS SELECT 41 + 1 AS n;\r");
    for command in ["\\e", "\\ex", "\\qu", ".e", ".q"] {
        terminal.assert_output(&format!("{command}\r"), &["there is no command"]);
    }
    // The text after the invalid byte is a complete statement, which must not run.
    terminal.0.process().get_file_handle().unwrap().write_all(b"-- caf\xff DROP TABLE work;\r").unwrap();
    terminal.assert_output("", &["error: the input is not UTF-8"]);
    terminal.assert_output("FROM work;\r", &[" 42 │"]);
    terminal.send_and_expect_exit("\\q\r");
}

#[test]
fn piped_command_starts_with_the_result_and_ends_before_the_prompt() {
    let directory = TestDirectory::with_files(&[]);
    let mut terminal = Terminal::start_without_color(&directory, &[]);
    terminal.send_and_read(".once |touch started; sleep 0.2; tr a-z A-Z\r");
    assert!(!directory.join("started").exists());
    terminal.assert_output("SELECT hoge FROM R;\r", &["HOGE", "A4"]);
    terminal.send_and_read(".once |head -n 1\r");
    terminal.assert_output("FROM range(1000000) t(first_line);\r", &["first_line\r\n"]);
    terminal.assert_output("SELECT 6 * 7;\r", &[" 42 │"]);
}
