/* The payload's roles, chosen by its first argument. Each gets the arguments from that one on. */
#pragma once

int role_relay(int argc, char **argv);     /* serves the controller on stdin and stdout */
int role_supervise(int argc, char **argv); /* carries out the order in a job folder */
int role_survey(int argc, char **argv);    /* describes the node that a scheduler gave it */
int role_check(int argc, char **argv);     /* compiles without a device, for `tunectl check` */
int role_toolkit(int argc, char **argv);   /* lists the NVRTC here, for hosts that lack one */
int role_replay(int argc, char **argv);    /* searches a recorded space, for `tunectl replay` */
int role_launch(int argc, char **argv);    /* launches one config once, under compute-sanitizer */
