/* Which processor a thread runs on. */
#ifndef USP_OS_PLACEMENT_H
#define USP_OS_PLACEMENT_H

/* Moves the calling thread to another of its processors, if the host can. It is not bound there. */
void usp_move_to_other_processor(void);

#endif
