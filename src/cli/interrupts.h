/* Signals as something that a poll loop can see. */
#pragma once

/* Catches SIGINT, SIGTERM and SIGHUP from now on. Gives a descriptor that they make readable. */
int interrupts_catch(void);
/* The next signal that came, or 0. */
int interrupts_take(void);
