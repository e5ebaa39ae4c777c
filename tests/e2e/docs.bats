# The manual is true of the product. helpers/docs.bash says how each kind of example is tried.
load helpers/common
load helpers/docs

setup() {
    isolate
    PAGES=("$ROOT"/README.md "$ROOT"/docs/*.md "$ROOT"/kernels/README.md)
}

@test "every example works, or is marked as not run" {
    lay_out_examples
    assert_equal "$(for page in "${PAGES[@]}"; do try_examples "$page" 2>&1; done)" ''
}

@test "every link leads to a file and a heading" {
    assert_equal "$(for page in "${PAGES[@]}"; do try_links "$page" 2>&1; done)" ''
}

@test "commands.md names every command and flag" {
    local command flag manual
    manual=$(<"$ROOT/docs/commands.md")
    for command in $(tunectl --help | sed -n 's/^  \([a-z]*\) .*/\1/p'); do
        grep -q "^| \`${command}[ \`]" <<<"$manual" || assert_contains commands.md "$command"
        for flag in $(tunectl "$command" --help | sed -nE 's/^  (-., | {4})(--[a-z-]+) .*/\2/p'); do
            grep -q -- "\`${flag}[ \`]" <<<"$manual" || assert_contains commands.md "$command $flag"
        done
    done
}

@test "each kind of mistake in a page is found" {
    lay_out_examples
    local page=$ROOT/tests/fixtures/docs/wrong.md found mistake
    found=$(try_examples "$page" && try_links "$page")
    for mistake in nowhere.md '#nowhere' 'target nothing' "'--trails'" "'html'" kernels/none.cu 'rm -r' \
        "'parms'" "'UNDEFINED'" "'budgte'" tunectl_wrkdir "a block of ''"; do
        assert_contains "$found" "$mistake"
    done
}
