# sleeper FILE VALUES SIZES STATEMENT: a C kernel with the parameter P and the shapes N, which runs
# STATEMENT and then doubles its input. It is named after its file.
sleeper() {
    cat >"$1" <<EOF
/* tunectl:
params: {P: $2}
shapes: [{N: $3}]
${REQUIRE:+require: $REQUIRE}
args: {y: "out f32[N]", x: "in f32[N]", n: i32 = N}
*/
#include <stdlib.h>
#include <unistd.h>
void ${1%.c}(float *y, const float *x, int n) {
    (void)P;
    $4;
    for (int i = 0; i < n; i++) y[i] = 2 * x[i];
}
EOF
}
