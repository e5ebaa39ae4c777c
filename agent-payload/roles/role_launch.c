#include "roles/roles.h"

#include "executor/native/native.h"

int role_launch(int argc, char **argv) {
    (void)argc, (void)argv;
    return racecheck_launch();
}
