/* tunectl:
params:
  X: {values: [0], as: launch}
args:
  y: out i32[1]
  x: i32 = X
*/
#include <unistd.h>

/* Waits rather than computes, so that hosts on one machine do not compete for its cores. */
void waits(int *y, int x) {
    usleep(x == 5 ? 2000 : 4000 + x % 16 * 20);
    *y = 1;
}
