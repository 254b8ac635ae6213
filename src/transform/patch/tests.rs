use rstest::rstest;

use super::{apply, parse};
use crate::{Code, Failure};

fn patched(file: &str, patch: &str) -> Result<String, Failure> {
    let sections = parse(patch.as_bytes())?;
    Ok(String::from_utf8(apply(file.as_bytes(), &sections[0].hunks, &mut Default::default())?).unwrap())
}

fn v4a(body: &str) -> String {
    format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch\n")
}

fn unified(body: &str) -> String {
    format!("--- a/f\n+++ b/f\n{body}")
}

#[rstest]
#[case::plain("a\nb\nc\n", v4a(" a\n-b\n+B\n"), "a\nB\nc\n")]
#[case::codex_hint("fn a\n x\nfn b\n x\n", v4a("@@ fn b\n- x\n+ y\n"), "fn a\n x\nfn b\n y\n")]
#[case::hermes_hint("fn a\nfn b\n", v4a("@@ fn a @@\n+new\n"), "fn a\nnew\nfn b\n")]
#[case::stacked_hints("A\nf\nx\nB\nf\nx\n", v4a("@@ B\n@@ f\n-x\n+y\n"), "A\nf\nx\nB\nf\ny\n")]
#[case::end_of_file("x\nx\n", v4a("-x\n+y\n*** End of File\n"), "x\ny\n")]
#[case::only_additions("a", v4a("+b\n"), "a\nb")]
#[case::out_of_order("a\nb\nc\n", v4a("-c\n+C\n@@\n-a\n+A\n"), "A\nb\nC\n")]
#[case::shared_context("a\nb\nc\n", v4a("-a\n+A\n b\n@@\n b\n-c\n+C\n"), "A\nb\nC\n")]
#[case::gap_as_context("a\n\nb\n", v4a(" a\n\n-b\n+B\n"), "a\n\nB\n")]
#[case::gap_as_nothing("a\nb\n", v4a(" a\n\n-b\n+B\n\n"), "a\nB\n")]
#[case::crlf_file("\u{feff}a\r\nb\r\n", v4a("-a\n+A\n+A2\n b\n"), "\u{feff}A\r\nA2\r\nb\r\n")]
#[case::crlf_patch("a\nb\n", format!("\u{feff}{}", v4a("-a\n+A\n").replace('\n', "\r\n")), "A\nb\n")]
#[case::no_final_newline("a\nb", v4a("-b\n+B\n"), "a\nB")]
#[case::blank_line_stays("a\n\nb", v4a("-b\n"), "a\n\n")]
#[case::echoed_bom("\u{feff}a\n", v4a("+top\n \u{feff}a\n"), "\u{feff}top\na\n")]
#[case::hint_inside_the_hunk("a\nb\nc\n", v4a("@@ b\n a\n b\n-c\n"), "a\nb\n")]
#[case::repeated_line_at_the_end("x\nx\n", unified("@@ -2 +2,2 @@\n x\n+x\n"), "x\nx\nx\n")]
#[case::indent("  a\n  b\n", v4a(" a\n-b\n+B\n"), "  a\n  B\n")]
#[case::marker_as_content("a\n", v4a(" a\n+*** End Patch\n"), "a\n*** End Patch\n")]
#[case::wrapped("a\n", format!("apply_patch <<'EOF'\n{}EOF\n", v4a("-a\n+b\n")), "b\n")]
#[case::by_position("x\nx\nx\n", unified("@@ -2 +2 @@\n-x\n+y\n"), "x\ny\nx\n")]
#[case::drifted("new\na\nb\n", unified("@@ -1,2 +1,2 @@\n a\n-b\n+B\n"), "new\na\nB\n")]
#[case::newline_added("a", unified("@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n"), "a\n")]
#[case::newline_removed("a\n", unified("@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"), "a")]
#[case::endings_changed("a\r\n", unified("@@ -1 +1 @@\n-a\r\n+a\n"), "a\n")]
#[case::lf_patch_on_crlf("a\r\nb\r\n", unified("@@ -1,2 +1,2 @@\n a\n-b\n+B\n"), "a\r\nB\r\n")]
#[case::dashes_as_content("-- a\n", unified("@@ -1 +1 @@\n--- a\n+++ b\n-- \n2.47\n"), "++ b\n")]
#[case::first_in_the_hinted_block("fn a\n x\nfn b\n x\n", v4a("@@ fn a\n- x\n+ y\n"), "fn a\n y\nfn b\n x\n")]
#[case::hint_is_whole_words("fn ab()\n x\nfn a()\n x\n", v4a("@@ fn a\n- x\n+ y\n"), "fn ab()\n x\nfn a()\n y\n")]
#[case::hint_twice("fn a()\n p\n x\nfn ab()\n x\n", v4a("@@ fn a\n- p\n@@ fn a\n- x\n"), "fn a()\nfn ab()\n x\n")]
#[case::hinted_section("[a]\nx\n[b]\nx\n", v4a("@@ [a]\n-x\n+y\n"), "[a]\ny\n[b]\nx\n")]
#[case::after_the_hinted_block("fn a\n x\nend\n", v4a("@@ fn a\n-end\n"), "fn a\n x\n")]
#[case::empty_line_before("x\ny\n\nx\n", v4a("@@\n\n-x\n+X\n"), "x\ny\n\nX\n")]
#[case::empty_line_after("x\ny\nx\n\nz\n", v4a("@@\n-x\n+X\n\n"), "x\ny\nX\n\nz\n")]
#[case::numbered_addition("a\nb\n", v4a("@@ -1,0 +2 @@\n+new\n"), "a\nnew\nb\n")]
#[case::numbers_choose("x\nx\nx\n", v4a("@@ -2 +2 @@\n-x\n+y\n"), "x\ny\nx\n")]
#[case::final_newline_as_context("b\na\nb\n", v4a("-b\n+c\n \n"), "b\na\nc\n")]
#[case::indented_markers("a\n", " *** Begin Patch\n  *** Update File: f\n-a\n+b\n *** End Patch\n".into(), "b\n")]
#[case::marker_as_context("*** End Patch\na\n", v4a(" *** End Patch\n-a\n"), "*** End Patch\n")]
#[case::spaces_for_tabs("a:\n\tb\n", v4a(" a:\n-    b\n+    c\n"), "a:\n\tc\n")]
#[case::inner_hint_in_part("A\n f(1)\n  x\nB\n f\n  x\n", v4a("@@ A\n@@ f\n-  x\n"), "A\n f(1)\nB\n f\n  x\n")]
#[case::inner_hint_absent("A\n x\nB\n x\n", v4a("@@ A\n@@ gone\n- x\n"), "A\nB\n x\n")]
#[case::table_before_an_array("[a]\nx\n[[b]]\nx\n", v4a("@@ [a]\n-x\n"), "[a]\n[[b]]\nx\n")]
#[case::hunk_names_the_next_section("[a]\np\n\n[b]\nx\n", v4a("@@ [a]\n [b]\n-x\n"), "[a]\np\n\n[b]\n")]
#[case::comment_in_a_fence("# A\n```\n# c\n```\nx\n# B\nx\n", v4a("@@ # A\n-x\n"), "# A\n```\n# c\n```\n# B\nx\n")]
#[case::flat_body("a() {\nx\n}\nb() {\nx\n}\n", v4a("@@ a() {\n-x\n"), "a() {\n}\nb() {\nx\n}\n")]
#[case::plain_line_leads_on("import os\ndef f():\n x\n", v4a("@@ import os\n- x\n"), "import os\ndef f():\n")]
#[case::heading_chooses("fn a\n x\nfn b\n x\n", unified("@@ -9 +8,0 @@ fn b\n- x\n"), "fn a\n x\nfn b\n")]
#[case::heading_gone("fn c\n x\n", unified("@@ -9 +8,0 @@ fn b\n- x\n"), "fn c\n")]
#[case::heading_wrong_but_one_reading("fn a\n x\nfn b\n", unified("@@ -2 +1,0 @@ fn b\n- x\n"), "fn a\nfn b\n")]
#[case::heading_as_git_picks_it("k=1\n[b]\nx\n", unified("@@ -9 +8,0 @@ k=1\n-x\n"), "k=1\n[b]\n")]
fn applies(#[case] file: &str, #[case] patch: String, #[case] expected: &str) {
    assert_eq!(patched(file, &patch).unwrap(), expected);
}

#[rstest]
#[case("hello".into(), Code::InvalidInput, "patch line 1: this is no patch")]
#[case(
    "*** Begin Patch\n*** Update File: f\n-a\n".into(),
    Code::InvalidInput,
    "patch line 3: `*** End Patch` is missing"
)]
#[case(v4a(""), Code::InvalidInput, "patch line 2: the update has no hunk")]
#[case(v4a("-a\n*** Rename File: g\n"), Code::InvalidInput, "patch line 4: unknown")]
#[case("*** Add File: f\n+a\nb\n".into(), Code::InvalidInput, "patch line 3")]
#[case(unified("@@ -1,2 +1,2 @@\n-a\n+b\n"), Code::InvalidInput, "does not have the lines")]
#[case(unified("@@ -1 +1 @@\n-a\n+b\n+c\n"), Code::InvalidInput, "patch line 6")]
#[case(unified("@@ one @@\n"), Code::InvalidInput, "patch line 3")]
#[case("diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(), Code::InvalidInput, "binary")]
#[case(v4a("-x\n+y\n"), Code::Ambiguous, "lines 2, 3")]
#[case(v4a("-a\n+y\n@@\n-a\n+z\n"), Code::Ambiguous, "two hunks")]
#[case(v4a("@@ x\n-a\n+b\n"), Code::NoMatch, "not found")]
#[case(v4a("-a\n*** End of File\n"), Code::NoMatch, "not found")]
#[case(unified("@@ -1 +1,2 @@\n a\n+x\n"), Code::NoChange, "applied already")]
#[case(unified("@@ -1,2 +1,3 @@\n+a\n x\n x\n"), Code::NoChange, "applied already")]
#[case(v4a("-nothing\n"), Code::NoMatch, "hunk at patch line 3")]
fn fails(#[case] patch: String, #[case] code: Code, #[case] message: &str) {
    let failure = patched("a\nx\nx\n", &patch).unwrap_err();
    assert!(failure.code() == code && failure.message().contains(message), "{failure:?}");
}

#[rstest]
#[case::twice_in_the_block("fn a\n x\n y\n x\n", v4a("@@ fn a\n- x\n"), "lines 2, 4")]
#[case::twice_after_a_plain_line("top\nx\ny\nx\n", v4a("@@ top\n-x\n"), "lines 2, 4")]
#[case::two_such_functions("A\n fn f\n  x\nB\n fn f\n  x\n", v4a("@@ fn f\n-  x\n"), "lines 3, 6")]
#[case::two_places_to_add("fn f(a)\nfn f(b)\n", v4a("@@ fn f\n+x\n"), "lines 1, 2")]
#[case::another_function(
    "fn a\n p\nfn b\n x\n",
    v4a("@@ fn a\n- x\n"),
    "line 1, but the old text is in another block, at line 4"
)]
#[case::its_number_or_the_end("a\nb\na\n", unified("@@ -1 +1,2 @@\n a\n+x\n"), "lines 1, 3")]
#[case::moved_or_not("new\na\nx\nx\n", unified("@@ -1 +1 @@\n-a\n+A\n@@ -3 +3 @@\n-x\n+X\n"), "lines 3, 4")]
#[case::its_number_or_its_blanks("x \ny\nx\n", unified("@@ -1 +0,0 @@\n-x\n"), "lines 1, 3")]
#[case::its_number_or_no_ending("a\nb\n", unified("@@ -1,0 +2 @@\n+x\n\\ No newline at end of file\n"), "lines 2, 3")]
#[case::method_of_another_class("A\n g\n  p\nB\n f\n  x\n", v4a("@@ A\n@@ f\n-  x\n"), "another block, at line 5")]
#[case::addition_to_another_class("A\n g\nB\n f\n  x\n", v4a("@@ A\n@@ f\n+  y\n"), "another block, at line 4")]
#[case::absent_method("A\n p\nB\n x\n", v4a("@@ A\n@@ f\n- x\n"), "another block, at line 4")]
#[case::field_of_another_class("A\n f\n  p\nB\n x\n", v4a("@@ f\n- x\n"), "another block, at line 5")]
#[case::another_section("[a]\np\n[b]\nx\n", v4a("@@ [a]\n-x\n"), "another block, at line 4")]
#[case::another_array("[a]\np\n[[b]]\nx\n", v4a("@@ [a]\n-x\n"), "another block, at line 4")]
#[case::key_of_another_section("[a]\np\n[b]\nx\n", v4a("@@ p\n-x\n"), "another block, at line 4")]
#[case::another_heading("## A\np\n## B\nx\n", v4a("@@ ## A\n-x\n"), "another block, at line 4")]
#[case::another_underlined("A\n===\np\n\nB\n===\nx\n", v4a("@@ A\n-x\n"), "another block, at line 7")]
#[case::after_one_line("def a(): pass\n\ndef b():\n x\n", v4a("@@ def a\n- x\n"), "another block, at line 4")]
#[case::after_empty_braces("int a() {}\nvoid b() {\n x\n}\n", v4a("@@ int a\n- x\n"), "another block, at line 3")]
#[case::after_an_empty_key("a:\nb:\n x\n", v4a("@@ a:\n- x\n"), "another block, at line 3")]
#[case::another_flat_body("a() {\np\n}\nb() {\nx\n}\n", v4a("@@ a() {\n-x\n"), "another block, at line 5")]
#[case::another_flat_sub("Sub A\np\nEnd\nSub B\nx\nEnd\n", v4a("@@ Sub A\n-x\n"), "another block, at line 5")]
#[case::statement_of_another("fn a\n p\nfn b\n x\n", v4a("@@ p\n- x\n"), "another block, at line 4")]
#[case::its_number_or_its_heading("fn a\n x\nfn b\n x\n", unified("@@ -2 +1,0 @@ fn b\n- x\n"), "lines 2, 4")]
#[case::not_under_its_heading("fn a\n p\nfn b\n x\n", unified("@@ -2 +1,0 @@ fn a\n- x\n"), "another block, at line 4")]
#[case::added_off_its_heading("fn a\n p\nfn b\n q\n", unified("@@ -2,0 +3 @@ fn b\n+ x\n"), "is at line 3")]
fn two_readings_are_both_named(#[case] file: &str, #[case] patch: String, #[case] message: &str) {
    let failure = patched(file, &patch).unwrap_err();
    assert!(failure.message().contains(message), "{failure:?}");
}
