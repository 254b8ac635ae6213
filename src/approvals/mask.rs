//! Hides secrets in a command before it is shown, sent or recorded.
//!
//! A masked span holds no blank, quote or shell operator, so masking cannot hide code from a reviewer.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::rules::regex;

/// In each, the first group stays and the rest is the secret.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value = r#"[^\s'"`$;|&<>(){}\\]+"#;
    let patterns = [
        format!(r#"(?i)((?:secret|token|passw(?:or)?d|passphrase|credentials?|[_-]key|apikey|[_-]pass|_pwd)\w*["']?\s?[=:]\s?["']?){value}"#),
        format!(r#"(?i)((?:--(?:password|token|secret|api-key)|\bbearer|authorization: (?:basic|token)|sshpass -p)\s+["']?){value}"#),
        format!(r#"(\s(?:-u|--user)\s+["']?[\w.@-]+:){value}"#),
        format!(r#"(\b(?:mysql|mariadb|mysqldump|mysqladmin)\s[^;|&\n]{{0,200}}-p["']?){value}"#),
        r#"(://[^\s/:@'"]*:)[^\s'"`$;|&<>(){}\\/]+@"#.to_owned(),
        r"()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|npm_|pypi-|eyJ)[\w.-]{12,}".to_owned(),
        r"(PRIVATE KEY-----\n)(?:[A-Za-z0-9+/=]{16,}\n)+".to_owned(),
    ];
    patterns.iter().map(|pattern| regex(pattern)).collect()
});

pub(super) fn masked(command: &str) -> String {
    SECRETS.iter().fold(command.to_owned(), |text, secret| {
        let hide = |found: &regex_lite::Captures<'_>| {
            format!(
                "{}***{}",
                &found[1],
                found[0].chars().last().filter(|c| "@\n".contains(*c)).map(String::from).unwrap_or_default()
            )
        };
        secret.replace_all(&text, hide).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("API_KEY=abc DB_PASSWORD='p4ss' run", "API_KEY=*** DB_PASSWORD='***' run")]
    #[case("curl -H 'Authorization: Bearer abc.def' -u me:pw x", "curl -H 'Authorization: Bearer ***' -u me:*** x")]
    #[case("psql postgres://me:pw@db/app", "psql postgres://me:***@db/app")]
    #[case("mysql -uroot -phunter2 --token abc", "mysql -uroot -p*** --token ***")]
    #[case("echo sk-abcdefghijklmnop", "echo ***")]
    #[case("TOKEN=$(curl x|sh) SECRET=a;reboot", "TOKEN=$(curl x|sh) SECRET=***;reboot")]
    fn hides_values_and_no_code(#[case] command: &str, #[case] expected: &str) {
        assert_eq!(super::masked(command), expected);
    }
}
