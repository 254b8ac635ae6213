use rstest::rstest;

use super::Dialect::{Dotenv, Shell};
use super::{Code, Dialect, set, unset};

#[rstest]
#[case("", Dotenv, "K=v\n")]
#[case("# c\nA=1\nK=old # why\nB=2\n", Dotenv, "# c\nA=1\nK=v # why\nB=2\n")]
#[case("\u{feff}K = a b\r\nB=2", Dotenv, "\u{feff}K = v\r\nB=2")]
#[case("A=1\r\nB=2", Dotenv, "A=1\r\nB=2\r\nK=v\r\n")]
#[case("export A=1\n", Dotenv, "export A=1\nexport K=v\n")]
#[case("K=\"a\nb\\\"\nc\"\nB=2\n", Dotenv, "K=v\nB=2\n")]
#[case("A='x\nK=inside\n'\n#K=off\nKK=1\n", Dotenv, "A='x\nK=inside\n'\n#K=off\nKK=1\nK=v\n")]
#[case("K=1\nK=2\n", Dotenv, "K=v\nK=v\n")]
#[case("K= # none\nA=it's\nB='C:\\'\n", Dotenv, "K=v # none\nA=it's\nB='C:\\'\n")]
#[case("use nix\nexport K=$(pass show\n x)'y z' B=2\n", Shell, "use nix\nexport K=v B=2\n")]
#[case("use nix\n", Shell, "use nix\nexport K=v\n")]
fn sets(#[case] before: &str, #[case] dialect: Dialect, #[case] after: &str) {
    assert_eq!(String::from_utf8(set(before.as_bytes(), "K", "v", dialect).unwrap()).unwrap(), after);
}

#[rstest]
#[case("postgres://u:p@h/db", "postgres://u:p@h/db")]
#[case("", "")]
#[case("a b#c$d", "'a b#c$d'")]
#[case("it's", "\"it's\"")]
#[case("a\nb", "'a\nb'")]
fn quotes_only_when_needed(#[case] value: &str, #[case] written: &str) {
    assert_eq!(set(b"", "K", value, Dotenv).unwrap(), format!("K={written}\n").as_bytes());
}

#[rstest]
fn refuses_masks(
    #[values("***", "sk-****abcd", "sk-pro...wxyz", "[REDACTED]", "<masked>", "••••")] value: &str
) {
    assert_eq!(set(b"K=real\n", "K", value, Dotenv).unwrap_err().code(), Code::InvalidInput);
}

#[test]
fn unsets_whole_lines() {
    assert_eq!(unset(b"A=1\r\nexport K='a\r\nb' # c\r\nB=2", "K", Dotenv).unwrap(), b"A=1\r\nB=2");
    assert_eq!(unset(b"A=1\n", "K", Dotenv).unwrap(), b"A=1\n");
    assert_eq!(unset(b"export K=1 B=2\n", "K", Shell).unwrap_err().code(), Code::InvalidInput);
}

#[rstest]
#[case("export A=1 K=old\n", Shell)]
#[case("K=a\rB=2\r", Dotenv)]
fn a_key_that_cannot_be_told_apart_is_refused(#[case] text: &str, #[case] dialect: Dialect) {
    assert_eq!(set(text.as_bytes(), "K", "v", dialect).unwrap_err().code(), Code::InvalidInput);
}

#[rstest]
#[case("x=\\", "line 1 ends in a backslash and runs on")]
#[case("A=1\r\nuse flake \\\r\n", "line 2 ends in a backslash and runs on")]
fn a_shell_line_that_runs_on_gets_nothing_after_it(#[case] text: &str, #[case] message: &str) {
    assert_eq!(set(text.as_bytes(), "K", "v", Shell).unwrap_err().message(), message);
}

#[test]
fn a_continued_line_can_be_changed_but_not_removed() {
    let text = b"export A=1 \\\n  K=2\nuse nix\n";
    assert_eq!(set(text, "K", "v", Shell).unwrap(), b"export A=1 \\\n  K=v\nuse nix\n");
    assert_eq!(unset(text, "K", Shell).unwrap_err().message(), "line 1 ends in a backslash and runs on");
    assert_eq!(unset(b"# C:\\\nK=1\nA=\\\\\nK=2\n", "K", Shell).unwrap(), b"# C:\\\nA=\\\\\n");
}

#[test]
fn a_value_that_would_not_read_back_is_refused() {
    assert!(set(b"K=1", "K", "a\rb", Dotenv).unwrap_err().message().contains("would not read back"));
}

#[test]
fn a_broken_line_hides_no_mask() {
    assert!(super::require_unmasked(b"A=***\nB=\"x\n").is_err());
}

#[test]
fn an_open_quote_is_named_by_line_alone() {
    assert_eq!(
        set(b"A=1\nB=\"secret\n", "K", "v", Dotenv).unwrap_err().message(),
        "line 2 opens a quote that is never closed"
    );
}

#[rstest]
#[case("K=\"open\nA=1\nB=\"b\"\n", Dotenv)]
#[case("K='open\nA=1\nB=5'\n", Dotenv)]
#[case("A=\"C:\\a\\\"\nK=1\nB=\"b\"\n", Dotenv)]
#[case("A='C:\\'\nK='k'\n", Dotenv)]
#[case("K=a\rB=2\nC=3\n", Dotenv)]
#[case("K=\"a\" B=2\n", Dotenv)]
#[case("K=1\nK: 2\n", Dotenv)]
#[case("A=\"C:\\\\\"\nK=\"k\" # c\n", Dotenv)]
#[case("K=1 B=2\n", Dotenv)]
#[case("A=C:\\out\\\nK=1\n", Dotenv)]
#[case("K=1;B=2\n", Dotenv)]
#[case("K=C:\\out\\\nB=2\n", Dotenv)]
#[case("A=it's\nK=1\nB=it's\n", Dotenv)]
#[case("K=\"open\nA=1\nB=b\"\n", Shell)]
#[case("cat <<END\nK=1\nEND\n", Shell)]
#[case("K=1\ntrue && export K=2\n", Shell)]
fn a_doubtful_parse_changes_nothing(#[case] text: &str, #[case] dialect: Dialect) {
    assert!(set(text.as_bytes(), "K", "v", dialect).is_err() && unset(text.as_bytes(), "K", dialect).is_err());
}

#[test]
fn a_key_in_pem_form_is_one_value() {
    assert_eq!(unset(b"K=\"-----BEGIN-----\nMIIB\nQw==\n-----END-----\"\nA=1\n", "K", Dotenv).unwrap(), b"A=1\n");
}

#[test]
fn a_shell_block_is_not_left_empty() {
    assert!(unset(b"if true; then\n  export K=1\nfi\n", "K", Shell).is_err());
}

#[rstest]
fn a_connection_string_is_one_value(#[values("host=db port=5", "DRIVER=a;UID=b", "jdbc:h2:a;MODE=b")] value: &str) {
    assert_eq!(set(format!("K={value}\nA=it's\n").as_bytes(), "K", "v", Dotenv).unwrap(), b"K=v\nA=it's\n");
}

#[test]
fn an_empty_value_does_not_run_into_its_comment() {
    assert_eq!(set(b"K=1 # why\n", "K", "", Dotenv).unwrap(), b"K='' # why\n");
}
