//! Generates random queries that have the same semantics in joinsh and SQLite.
//!
//! Every table and every subquery in FROM has the same four integer columns, so they are interchangeable.

pub const TABLES: [&str; 4] = ["a", "b", "c", "d"];
const COLUMNS: [&str; 4] = ["id", "k", "j", "v"];

pub struct QueryGenerator {
    state: u64,
    alias_count: usize,
}

impl QueryGenerator {
    pub fn new(seed: u64) -> Self {
        Self { state: seed << 32, alias_count: 0 }
    }

    pub fn next_below(&mut self, limit: usize) -> usize {
        self.state += 1;
        (crate::common::mix_bits(self.state) % limit as u64) as usize
    }

    pub fn choose_str<'a, T: AsRef<str>>(&mut self, choices: &'a [T]) -> &'a str {
        choices[self.next_below(choices.len())].as_ref()
    }

    /// Returns the statements that create table `name`, with `row_count` rows and up to `key_count` values of `k`.
    pub fn generate_table(&mut self, name: &str, row_count: usize, key_count: usize) -> String {
        let null_tenths = [0, 0, 1, 3][self.next_below(4)];
        let mut generate_cell =
            |limit| if self.next_below(10) < null_tenths { "NULL".into() } else { self.next_below(limit).to_string() };
        let rows: Vec<String> = (0..row_count)
            .map(|id| format!("({id}, {}, {}, {})", generate_cell(key_count), generate_cell(3), generate_cell(10)))
            .collect();
        let insert =
            if rows.is_empty() { String::new() } else { format!("INSERT INTO {name} VALUES {};", rows.join(", ")) };
        format!("CREATE TABLE {name} (id INTEGER, k INTEGER, j INTEGER, v INTEGER); {insert}\n")
    }

    /// Returns a query of any form. Its cost is acceptable only on tiny tables.
    pub fn generate_query(&mut self) -> String {
        let (from, scope) = self.generate_from_where(&[], 2);
        match self.next_below(5) {
            0 => self.generate_grouped_query(&from, &scope),
            1 => format!("SELECT DISTINCT {}, {} {from}", self.generate_column(&scope), self.generate_value(&scope)),
            2 => {
                format!("SELECT {}, {} {from}", self.generate_column(&scope), self.generate_scalar_subquery(&scope, 1))
            }
            _ => format!(
                "SELECT {}, {}, {} {from}",
                self.generate_column(&scope),
                self.generate_column(&scope),
                self.generate_value(&scope)
            ),
        }
    }

    /// Returns an aggregate query over many-to-many joins of `table_count` tables.
    pub fn generate_many_to_many_query(&mut self, table_count: usize) -> String {
        let scope: Vec<String> = TABLES[..table_count].iter().map(ToString::to_string).collect();
        let mut from = String::from("FROM a");
        for table_index in 1..table_count {
            let kind = self.choose_str(&["", "", "", "", "LEFT", "RIGHT", "FULL"]);
            let (left_table, key) = (self.choose_str(&scope[..table_index]), self.choose_str(&["k", "k", "j"]));
            from += &format!(" {kind} JOIN {0} ON {left_table}.{key} = {0}.k", scope[table_index]);
        }
        self.generate_grouped_query(&from, &scope)
    }

    fn generate_grouped_query(&mut self, from: &str, scope: &[String]) -> String {
        let aggregates = format!("{}, {}", self.generate_aggregate(scope), self.generate_aggregate(scope));
        match self.next_below(3) {
            0 => format!("SELECT {aggregates} {from}"),
            1 => format!("SELECT {}.j, {aggregates} {from} GROUP BY 1", self.choose_str(scope)),
            _ => format!(
                "SELECT coalesce({}.k, 0), {aggregates} {from} GROUP BY 1 HAVING count(*) > 1",
                self.choose_str(scope)
            ),
        }
    }

    fn generate_aggregate(&mut self, scope: &[String]) -> String {
        let (function, value) =
            (self.choose_str(&["count", "sum", "sum", "min", "max", "avg"]), self.generate_value(scope));
        match self.next_below(8) {
            0 | 1 => "count(*)".into(),
            2 => format!("{function}(DISTINCT {value})"),
            3 => format!("{function}({value}) FILTER (WHERE {})", self.generate_predicate(scope, 0)),
            _ => format!("{function}({value})"),
        }
    }

    /// Returns FROM and WHERE clauses, and the aliases that they define. WHERE may also reference `outer_scope`.
    fn generate_from_where(&mut self, outer_scope: &[String], depth: usize) -> (String, Vec<String>) {
        let (mut from, first_alias) = self.generate_source(depth);
        let (mut scope, mut conjuncts) = (vec![first_alias], Vec::new());
        for _ in 0..self.next_below(depth + 2) {
            let (source, alias) = self.generate_source(depth);
            let mut join_condition = self.generate_join_condition(&scope, &alias);
            scope.push(alias);
            if self.next_below(4) == 0 {
                join_condition += &format!(" AND {}", self.generate_predicate(&scope, 0));
            }
            match self.choose_str(&["CROSS", "CROSS", "INNER", "INNER", "LEFT", "LEFT", "LEFT", "RIGHT", "FULL"]) {
                "CROSS" => {
                    from += &format!(" CROSS JOIN {source}");
                    conjuncts.push(join_condition);
                }
                kind => from += &format!(" {kind} JOIN {source} ON {join_condition}"),
            }
        }
        if !outer_scope.is_empty() && self.next_below(4) > 0 {
            conjuncts.push(self.generate_join_condition(outer_scope, &scope[0]));
        }
        conjuncts.extend((0..self.next_below(3)).map(|_| self.generate_predicate(&scope, depth)));
        let filter = if conjuncts.is_empty() { String::new() } else { format!(" WHERE {}", conjuncts.join(" AND ")) };
        (format!("FROM {from}{filter}"), scope)
    }

    /// Returns an aliased table or subquery, and its alias.
    fn generate_source(&mut self, depth: usize) -> (String, String) {
        let table = self.choose_str(&TABLES);
        let source = match self.next_below(if depth == 0 { 1 } else { 20 }) {
            1 | 2 => {
                let (from, scope) = self.generate_from_where(&[], depth - 1);
                format!(
                    "(SELECT {} {from})",
                    COLUMNS.map(|name| format!("{} AS {name}", self.generate_value(&scope))).join(", ")
                )
            }
            3 => format!("(SELECT min(id) AS id, k, count(*) AS j, sum(v) AS v FROM {table} GROUP BY k)"),
            4 => format!("(SELECT * FROM {table} UNION ALL SELECT id, j, k, 1 FROM {})", self.choose_str(&TABLES)),
            5 => format!("(SELECT * FROM {table} ORDER BY id DESC LIMIT 4 OFFSET {})", self.next_below(2)),
            6 => format!("(SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY id) AS j, v FROM {table})"),
            _ => table.into(),
        };
        self.alias_count += 1;
        (format!("{source} t{}", self.alias_count), format!("t{}", self.alias_count))
    }

    /// Returns a condition that joins the alias `right` to a table in `scope`.
    fn generate_join_condition(&mut self, scope: &[String], right: &str) -> String {
        const JOIN_CONDITIONS: [&str; 22] = [
            "L.k = R.k",
            "L.k = R.k",
            "R.k = L.k",
            "L.id = R.k",
            "L.k = R.id",
            "L.j = R.k",
            "L.k = R.k AND L.j = R.j",
            "L.k = R.k AND L.v <> R.v",
            "L.j = R.j AND L.v < R.v",
            "L.k IS NOT DISTINCT FROM R.k",
            "L.v + 1 = R.v",
            "(L.k = R.k OR L.v = R.v)",
            "(L.k = R.k OR R.j IS NULL)",
            "(L.k = R.k AND L.j = 1 OR L.v > R.id + 5)",
            "(L.k = R.k AND L.j = 1 AND R.v < 5 OR R.k = L.k AND L.j = 2 AND R.v > 3)",
            "L.v BETWEEN R.v AND R.v + 2",
            "abs(L.v - R.v) < 2",
            "L.v - R.v >= R.k",
            "L.v <= R.id AND L.id >= R.v",
            "L.v + R.v = 9",
            "L.j = R.j AND L.v + R.v > R.id",
            "L.v * R.v = 6",
        ];
        self.choose_str(&JOIN_CONDITIONS)
            .replace("L.", &format!("{}.", self.choose_str(scope)))
            .replace("R.", &format!("{right}."))
    }

    fn generate_predicate(&mut self, scope: &[String], depth: usize) -> String {
        let (column, number) = (self.generate_column(scope), self.next_below(4));
        let (negation, comparison) =
            (self.choose_str(&["", "NOT "]), self.choose_str(&["=", "=", "<>", "<", "<=", ">", ">="]));
        match self.next_below(if depth == 0 { 10 } else { 15 }) {
            0 | 1 => format!("{column} {comparison} {number}"),
            2 => format!("{} {comparison} {column}", self.generate_value(scope)),
            3 | 4 => format!("{column} IS {negation}NULL"),
            5 => format!("{column} {negation}IN (1, {number}, {})", self.choose_str(&["2", "5", "NULL"])),
            6 => format!("{column} IS {negation}DISTINCT FROM {number}"),
            7 => format!("{negation}({column} = {number} OR {column} = 2)"),
            8 => format!(
                "{negation}({} OR {})",
                self.generate_predicate(scope, depth),
                self.generate_predicate(scope, 0)
            ),
            9 => format!(
                "{negation}({} AND {})",
                self.generate_predicate(scope, depth),
                self.generate_predicate(scope, 0)
            ),
            10 | 11 => format!("{negation}EXISTS (SELECT 1 {})", self.generate_from_where(scope, depth - 1).0),
            12 | 13 => {
                let (from, inner_scope) = self.generate_from_where(scope, depth - 1);
                format!("{column} {negation}IN (SELECT {} {from})", self.generate_column(&inner_scope))
            }
            _ => format!("{column} {comparison} {}", self.generate_scalar_subquery(scope, depth - 1)),
        }
    }

    fn generate_scalar_subquery(&mut self, scope: &[String], depth: usize) -> String {
        let (from, inner_scope) = self.generate_from_where(scope, depth);
        format!("(SELECT {}({}) {from})", self.choose_str(&["count", "min", "sum"]), self.generate_column(&inner_scope))
    }

    fn generate_value(&mut self, scope: &[String]) -> String {
        let column = self.generate_column(scope);
        match self.next_below(12) {
            0 => format!("{column} + {}", self.generate_column(scope)),
            1 => format!("coalesce({column}, 1)"),
            2 => format!("CASE WHEN {column} > 1 THEN {} ELSE 2 END", self.generate_column(scope)),
            3 => "(1 + 1)".into(),
            _ => column,
        }
    }

    fn generate_column(&mut self, scope: &[String]) -> String {
        format!("{}.{}", self.choose_str(scope), self.choose_str(&COLUMNS))
    }
}
