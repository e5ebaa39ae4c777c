# Rewrites the cache's records through a jq filter. A segment is named by the hash of its bytes.
rewrite_records() {
    local segment
    while read -r segment; do
        zstdcat "$segment" | jq -c "$1" | zstd -q >rewritten
        rm "$segment"
        mv rewritten "${segment%/*}/$(sha256sum <rewritten | cut -c-64).jsonl.zst"
    done < <(find "$HOME" -name '*.jsonl.zst' | sort)
}
# shellcheck disable=SC2034 # for the tests that load this
AS_OF_0_1_0='del(.audit, .deviation, .judged, .waived, .unchecked, .own_shape_only)'
