// The file that a process keeps in the run folder until it ends in order. It holds the id of the process's parent, a
// space, and the program's name.
#pragma once

#define STRIDESCOPE_MARK_EXTENSION ".unfinished"
// Of the run folder and the process's id.
#define STRIDESCOPE_MARK_FORMAT "%s/%d" STRIDESCOPE_MARK_EXTENSION
