# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Drivers for the kernels: they check shapes and indices, own the scratch memory, and run the OpenMP loops.

A call handles one batch, sized by the caller to take a fraction of a second, so signals are seen between calls.
Blocks are fixed by the data alone, so `threads` never changes a result.
"""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from api cimport *

from functools import cache
from itertools import islice

import numpy as np

include "support.pxi"
include "mixture.pxi"
include "narrow.pxi"
include "full.pxi"
include "shortlisted.pxi"
include "tied.pxi"
include "precise.pxi"
include "seeding.pxi"
include "class_table.pxi"
include "pairwise.pxi"
include "svm.pxi"
include "fisher.pxi"
include "sift.pxi"
include "projection.pxi"
include "topics.pxi"
include "collapsed.pxi"
