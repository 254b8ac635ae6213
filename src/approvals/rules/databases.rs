//! Statements that destroy data, given to a database's client or in inline code.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::regex;
use crate::approvals::arguments::Arguments;
use crate::approvals::catalog;
use crate::approvals::findings::Findings;
use crate::approvals::shell::Command;

const IN_MEMORY: &str = ":memory:";

pub(super) fn inspect(command: &Command, arguments: &Arguments<'_>, found: &mut Findings) {
    let texts = || command.words.iter().skip(1).map(|word| word.text.as_str()).chain(command.stdin.text.as_deref());
    if catalog::program(&command.program).is_sql_client {
        let opens_no_file = arguments.operand_words().next().is_some_and(|database| database.text == IN_MEMORY)
            && !texts().any(|text| text.contains(".open") || text.to_ascii_lowercase().contains("attach"));
        for text in texts().filter(|text| !opens_no_file && text.contains(char::is_whitespace)) {
            sql(text, found);
        }
    } else if matches!(command.program.as_str(), "mongo" | "mongosh") {
        for text in texts() {
            mongo(text, found);
        }
    }
    for code in command.code.iter().filter(|code| !code.contains(IN_MEMORY)) {
        queries_in(code, found);
    }
}

fn queries_in(code: &str, found: &mut Findings) {
    static QUERY: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"\.(?:exec\w*|query|run)\(\s*(?:"+([^"]*)"|'+([^']*)'|`([^`]*)`)\s*[,)"']"#));
    let lower = code.to_ascii_lowercase();
    if ["drop ", "delete from", "truncate ", "update "].iter().any(|verb| lower.contains(verb)) {
        for query in QUERY.captures_iter(code).filter_map(|call| call.iter().skip(1).flatten().next()) {
            sql(query.as_str(), found);
        }
    }
}

fn mongo(text: &str, found: &mut Findings) {
    let text: String = text.split_whitespace().collect();
    let calls = |methods: &[&str]| methods.iter().any(|method| text.contains(method));
    if calls(&[".dropDatabase(", ".drop("]) {
        found.add("SQL DROP");
    } else if calls(&[".deleteMany({})", ".deleteMany()", ".remove({})"]) {
        found.add("SQL DELETE without WHERE");
    } else if calls(&[".updateMany({},"]) {
        found.add("SQL UPDATE without WHERE");
    }
}

fn sql(text: &str, found: &mut Findings) {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)'[^']*'|--\s[^\n]*|/\*.*?\*/"));
    // A statement may be attached to its option, as in -eDROP.
    let text = match text.strip_prefix('-') {
        Some(long) if long.starts_with('-') && !long.starts_with("- ") => {
            long.split_once('=').map_or(text, |(_, value)| value)
        }
        Some(short) if !short.starts_with('-') => short.get(1..).unwrap_or_default(),
        _ => text,
    };
    for statement in NOISE.replace_all(text, " ").to_ascii_lowercase().split(';') {
        let words: Vec<&str> =
            statement.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| !word.is_empty()).collect();
        let has =
            |first: &str, seconds: &[&str]| words.windows(2).any(|pair| pair[0] == first && seconds.contains(&pair[1]));
        let takes_all =
            !words.contains(&"where") || matches!(words[..], [.., "where", "true" | "1"] | [.., "where", "1", "1"]);
        let keeps_data = ["constraint", "default", "not", "index", "key", "foreign", "primary", "check", "identity"];
        let drops_column = has("alter", &["table"]) && words.contains(&"drop") && !has("drop", &keeps_data);
        if has("drop", &["table", "database", "schema", "column", "keyspace", "owned"]) || drops_column {
            found.add("SQL DROP");
        } else if has("delete", &["from"]) && takes_all {
            found.add("SQL DELETE without WHERE");
        } else if words.first() == Some(&"update") && words.contains(&"set") && takes_all {
            found.add("SQL UPDATE without WHERE");
        } else if words.first() == Some(&"truncate") || has("truncate", &["table"]) {
            found.add("SQL TRUNCATE");
        }
    }
}
