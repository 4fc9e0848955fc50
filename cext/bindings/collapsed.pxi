# The collapsed passes that seed topics, and the sparse counts that they keep.

cdef class CollapsedCounts:
    """Each word's and each document's counts of the topics that it uses."""

    cdef Collapsed state
    cdef Documents documents
    cdef Arena arena
    cdef int32_t* tallies  # [threads][tally_size]
    cdef float[::1] inverse_totals, occurrence_count, normalisers
    cdef Py_ssize_t tally_size
    cdef int threads
    cdef bint has_passed

    def __cinit__(self, Documents documents not None, int n_topics, const int32_t[::1] words not None,
                  const int32_t[::1] topics not None, const float[::1] counts not None, int threads):
        """Starts from these counts of words in topics, each pair given once. A word keeps those it has room for."""
        require(n_topics > 0 and documents.entries > 0 and words.shape[0] == topics.shape[0] == counts.shape[0],
                "there are no topics or no counts, or the arrays differ in shape")
        require_indices(words, documents.n_words, "word numbers")
        require_indices(topics, n_topics, "topics")
        documents.index_words()
        self.documents, self.arena, self.threads = documents, Arena(), team(threads, documents.entries // 4096)
        self.state.topics, self.state.padded, self.state.entries = n_topics, padded(n_topics), documents.entries
        self.state.unit = min(1, max(documents.lengths.sum() / documents.entries, 1e-30))
        self.inverse_totals = np.zeros(self.state.padded + 1, np.float32)
        self.state.inverse_totals = &self.inverse_totals[0]
        self.index_occurrences()
        self.make_room()
        cdef Py_ssize_t i, w, place
        for i in range(words.shape[0]):
            w = words[i]
            place = self.state.word_room[w] + self.state.word_sizes[w]
            if place < self.state.word_room[w + 1]:
                self.state.word_topics[place] = WordTopic(topics[i], counts[i], counts[i])
                self.state.word_sizes[w] += 1

    cdef index_occurrences(self):
        cdef Documents documents = self.documents
        cdef int32_t* entry_occurrence = <int32_t*>self.arena.take(documents.entries)
        self.occurrence_count, self.normalisers = np.ones((2, documents.entries), np.float32)
        cdef Py_ssize_t i
        for i in range(documents.entries):
            entry_occurrence[documents.word_entry[i]] = i
            self.occurrence_count[i] = documents.counts[documents.word_entry[i]]
        self.state.word_start, self.state.document_start = &documents.word_start[0], &documents.start[0]
        self.state.occurrence_document, self.state.entry_occurrence = &documents.word_document[0], entry_occurrence
        self.state.occurrence_count, self.state.normalisers = &self.occurrence_count[0], &self.normalisers[0]
        self.state.offers = <Offer*>self.arena.take(documents.entries * sizeof(Offer) // 4)

    cdef make_room(self):
        """A word's room follows the documents that have it, and a document's follows its words."""
        cdef Documents documents = self.documents
        cdef int64_t* word_room = <int64_t*>self.arena.take(2 * (documents.n_words + 1), True)
        cdef Py_ssize_t w, d, size
        for w in range(documents.n_words):
            size = documents.word_start[w + 1] - documents.word_start[w]
            word_room[w + 1] = word_room[w] + min(self.state.topics, 32 + 16 * size)
        self.state.word_room, self.state.word_sizes = word_room, <int32_t*>self.arena.take(documents.n_words, True)
        self.state.word_topics = <WordTopic*>self.arena.take(word_room[documents.n_words] * sizeof(WordTopic) // 4)

        cdef DocumentTopics* lists = <DocumentTopics*>self.arena.take(documents.size * sizeof(DocumentTopics) // 4)
        for d in range(documents.size):
            size = padded(24 + (documents.start[d + 1] - documents.start[d]) // 4)
            if 2 * size >= self.state.padded:
                size = self.state.padded
            lists[d] = DocumentTopics(NULL, self.tally_size, 0, size, 2.0**30 / max(documents.totals[d], 1e-25))
            self.tally_size += size
        cdef float* values = <float*>self.arena.take(3 * self.tally_size + 5 * PAD)
        for d in range(documents.size):
            lists[d].values = values + 3 * lists[d].place
        self.state.documents, self.state.document_last = lists, <float*>self.arena.take(self.tally_size)
        self.tallies = <int32_t*>self.arena.take(self.threads * self.tally_size, True)

    def totals(self):
        """Each topic's count of words."""
        cdef double[::1] totals = np.zeros(self.state.topics)
        cdef Py_ssize_t w, j
        with nogil:
            for w in range(self.documents.n_words):
                for j in range(self.state.word_room[w], self.state.word_room[w] + self.state.word_sizes[w]):
                    totals[self.state.word_topics[j].topic] += self.state.word_topics[j].count
        return totals.base

    def update(self, float alpha, float smoothing, Py_ssize_t n_words, float momentum, bint leaves_out, uint32_t seed):
        """One pass. `n_words` counts those that no document has, too."""
        require(alpha > 0 and smoothing > 0 and n_words > 0, "alpha and the smoothing must be positive")
        inverses = 1 / (self.totals() + <double>smoothing * n_words)
        self.inverse_totals.base[:self.state.topics] = inverses
        cdef CollapsedStep step = CollapsedStep(alpha, smoothing, momentum, leaves_out, inverses.sum(),
                                                self.has_passed, seed)
        cdef Py_ssize_t each = kernels.collapsed_scratch(self.state), d, w
        cdef Arena arena = Arena()
        cdef float* scratch = <float*>arena.take(self.threads * each, True)
        for d in prange(self.documents.size, nogil=True, num_threads=self.threads, schedule="dynamic", chunksize=32):
            kernels.relist_document(self.state, step, d, self.tallies, self.tally_size, self.threads,
                                    scratch + threadid() * each)
        for w in prange(self.documents.n_words, nogil=True, num_threads=self.threads, schedule="dynamic", chunksize=32):
            kernels.collapse_word(self.state, step, w, self.tallies + threadid() * self.tally_size,
                                  scratch + threadid() * each)
        self.has_passed = True

    def log_likelihood(self):
        """Of each token given all the others, in the last pass, up to terms in the documents' lengths."""
        return (np.log(self.normalisers) * self.occurrence_count).sum(dtype=np.float64)

    def word_counts(self):
        """[words, topics]."""
        cdef float[:, ::1] counts = np.zeros((self.documents.n_words, self.state.topics), np.float32)
        cdef Py_ssize_t w, j
        for w in prange(self.documents.n_words, nogil=True, num_threads=self.threads, schedule="static"):
            for j in range(self.state.word_room[w], self.state.word_room[w] + self.state.word_sizes[w]):
                counts[w, self.state.word_topics[j].topic] = self.state.word_topics[j].last
        return counts.base

    def topic_counts(self):
        """[documents, topics], as the last pass read them. It is negative where a document does not list a topic."""
        cdef float[:, ::1] counts = np.full((self.documents.size, self.state.topics), -1, np.float32)
        cdef Py_ssize_t d, j, k
        cdef DocumentTopics listed
        for d in range(self.documents.size):
            listed = self.state.documents[d]
            for j in range(listed.size):
                k = (<int32_t*>listed.values)[2 * listed.size + j]
                if k < self.state.topics:
                    counts[d, k] = listed.values[j]
        return counts.base
