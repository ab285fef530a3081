//! Generates random queries over text, decimal and date columns, with windows and a fully determined row order.
//!
//! SQLite stores the decimals as doubles and the dates as text. The decimals are multiples of 0.25, so that their sums
//! are exact there too.

use crate::generate::QueryGenerator;

pub const TYPED_TABLES: [&str; 2] = ["e", "f"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum ColumnType {
    Text,
    Decimal,
    Date,
}

impl ColumnType {
    const ALL: [Self; 3] = [Self::Text, Self::Decimal, Self::Date];

    fn get_column_name(self) -> &'static str {
        ["name", "price", "day"][self as usize]
    }

    fn get_literals(self) -> &'static [&'static str] {
        match self {
            Self::Text => {
                &["'a'", "'B'", "'ab'", "'a '", "'é'", "'a long shared prefix x'", "'a long shared prefix y'"]
            }
            Self::Decimal => &["-1.25", "0", "0.5", "0.50", "2", "9.75", "10", "1000.25"],
            Self::Date => {
                &["'1969-12-31'", "'1970-01-01'", "'2024-02-29'", "'2024-03-01'", "'2026-01-31'", "'9999-12-31'"]
            }
        }
    }
}

impl QueryGenerator {
    pub fn generate_typed_table(&mut self, name: &str, row_count: usize) -> String {
        let mut generate_row = |id| {
            let cells = ColumnType::ALL
                .map(|ty| if self.next_below(6) == 0 { "NULL" } else { self.choose_str(ty.get_literals()) });
            format!("({id}, {})", cells.join(", "))
        };
        let rows: Vec<String> = (0..row_count).map(&mut generate_row).collect();
        format!(
            "CREATE TABLE {name} (id INTEGER, name TEXT, price DECIMAL(8,2), day DATE); INSERT INTO {name} VALUES {};\n",
            rows.join(", ")
        )
    }

    /// Returns a query that orders by all of its three columns, so that only equal rows can tie.
    pub fn generate_ordered_query(&mut self) -> String {
        let (join_kind, join_condition) =
            (self.choose_str(&["INNER", "LEFT", "RIGHT", "FULL"]), self.generate_typed_join_condition());
        let filter = if self.next_below(2) == 0 { "true".into() } else { self.generate_typed_predicate() };
        let from = format!("FROM e {join_kind} JOIN f ON {join_condition} WHERE {filter}");
        let [first, second, third] = [(); 3].map(|()| self.generate_any_value());
        let body = match self.next_below(6) {
            0 => format!("SELECT {first}, {second}, {third} {from}"),
            1 => format!("SELECT DISTINCT {first}, {second}, {third} {from}"),
            2 => format!(
                "SELECT {first}, {}, {} {from} GROUP BY 1",
                self.generate_typed_aggregate(),
                self.generate_typed_aggregate()
            ),
            3 => {
                let operator = self.choose_str(&["UNION", "UNION ALL", "EXCEPT", "INTERSECT"]);
                format!("SELECT e.name, f.price, e.day {from} {operator} SELECT name, price, day FROM e")
            }
            _ => format!("SELECT {first}, {}, {} {from}", self.generate_window_call(), self.generate_window_call()),
        };
        let first_ordinal = self.next_below(3);
        let keys = [0, 1, 2].map(|offset| self.generate_sort_key(&((first_ordinal + offset) % 3 + 1).to_string()));
        format!("{body} ORDER BY {}{}", keys.join(", "), self.choose_str(&["", "", " LIMIT 5", " LIMIT 4 OFFSET 3"]))
    }

    /// The position of NULLs is explicit, because the default differs between the engines.
    fn generate_sort_key(&mut self, key: &str) -> String {
        format!("{key} {} NULLS {}", self.choose_str(&["ASC", "DESC"]), self.choose_str(&["FIRST", "LAST"]))
    }

    fn generate_window_call(&mut self) -> String {
        let partition =
            if self.next_below(3) == 0 { String::new() } else { format!("PARTITION BY {}", self.generate_any_value()) };
        let (key, value, aggregate) =
            (self.generate_any_value(), self.generate_any_value(), self.generate_typed_aggregate());
        let order = self.generate_sort_key(&key);
        let total_order = format!("{order}, {}, {}", self.generate_sort_key("e.id"), self.generate_sort_key("f.id"));
        let (start, end) = (
            self.choose_str(&["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"]),
            self.choose_str(&["CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING"]),
        );
        let (call, order_and_frame) = match self.next_below(8) {
            0 => (self.choose_str(&["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]).into(), order),
            1 => (self.choose_str(&["row_number()", "ntile(3)"]).into(), total_order),
            2 => (format!("{}({value}, {})", self.choose_str(&["lag", "lead"]), self.next_below(3)), total_order),
            3 => (
                format!("{}({value})", self.choose_str(&["first_value", "last_value"])),
                format!("{total_order} ROWS BETWEEN {start} AND {end}"),
            ),
            4 => (aggregate, format!("{total_order} ROWS BETWEEN {start} AND {end}")),
            5 => (aggregate, format!("{} RANGE BETWEEN {start} AND {end}", self.generate_sort_key("f.price"))),
            6 => (aggregate, order),
            _ => return format!("{aggregate} OVER ({partition})"),
        };
        format!("{call} OVER ({partition} ORDER BY {order_and_frame})")
    }

    fn generate_typed_aggregate(&mut self) -> String {
        let call = match self.choose_str(&["count", "min", "max", "sum", "avg"]) {
            function @ ("sum" | "avg") => format!("{function}({})", self.generate_typed_value(ColumnType::Decimal)),
            function => format!("{function}({})", self.generate_any_value()),
        };
        if self.next_below(4) == 0 {
            format!("{call} FILTER (WHERE {})", self.generate_typed_comparison())
        } else {
            call
        }
    }

    fn generate_typed_join_condition(&mut self) -> String {
        let conditions = [
            "e.1 = f.1",
            "e.1 = f.1",
            "e.1 IS NOT DISTINCT FROM f.1",
            "e.1 < f.1",
            "e.1 = f.1 AND e.2 >= f.2",
            "e.1 = f.1 AND e.2 = f.2",
        ];
        let [first, second] = [(); 2].map(|()| self.choose_type().get_column_name());
        self.choose_str(&conditions).replace('1', first).replace('2', second)
    }

    fn generate_typed_predicate(&mut self) -> String {
        let (ty, negation) = (self.choose_type(), self.choose_str(&["", "NOT "]));
        let (value, column) = (self.generate_typed_value(ty), ty.get_column_name());
        let [low, high] = [(); 2].map(|()| self.choose_str(ty.get_literals()));
        match self.next_below(6) {
            0 => format!("{value} {negation}BETWEEN {low} AND {high}"),
            1 => format!("{value} {negation}IN ({low}, {high})"),
            2 => format!("{value} {negation}IN (SELECT {column} FROM f s WHERE s.id < 3)"),
            3 => format!("{value} >= (SELECT min({column}) FROM f s WHERE s.day = e.day)"),
            _ => format!("{negation}({} OR {})", self.generate_typed_comparison(), self.generate_typed_comparison()),
        }
    }

    fn generate_typed_comparison(&mut self) -> String {
        let (ty, comparison) = (self.choose_type(), self.choose_str(&["=", "<>", "<", "<=", ">", ">="]));
        let right = if self.next_below(2) == 0 {
            self.choose_str(ty.get_literals()).into()
        } else {
            self.generate_typed_value(ty)
        };
        format!("{} {comparison} {right}", self.generate_typed_value(ty))
    }

    fn generate_any_value(&mut self) -> String {
        let ty = self.choose_type();
        self.generate_typed_value(ty)
    }

    fn generate_typed_value(&mut self, ty: ColumnType) -> String {
        let [column, other_column] =
            [(); 2].map(|()| format!("{}.{}", self.choose_str(&TYPED_TABLES), ty.get_column_name()));
        let literal = self.choose_str(ty.get_literals());
        match (self.next_below(10), ty) {
            (0, _) => format!("coalesce({column}, {literal})"),
            (1, _) => format!("CASE WHEN e.id > f.id THEN {column} ELSE {other_column} END"),
            (2, _) => format!("nullif({column}, {literal})"),
            (3, ColumnType::Text) => format!("({column} || {other_column})"),
            (4, ColumnType::Text) => format!("substr({column}, 1, 1)"),
            (3, ColumnType::Decimal) => format!("({column} - {other_column})"),
            (4, ColumnType::Decimal) => format!("({column} * {literal})"),
            _ => column,
        }
    }

    fn choose_type(&mut self) -> ColumnType {
        ColumnType::ALL[self.next_below(ColumnType::ALL.len())]
    }
}
