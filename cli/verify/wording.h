/*
 * Decides when two lines of output say the same. Spacing and the kind of quote never matter. Nor, in an
 * example that reads a clock, do the numbers that it measures.
 */
#pragma once

#include <glib.h>

struct wording;

struct wording *wording_new(const char *source);
void wording_free(struct wording *wording);

/* Both come before any key is taken: first the lines of several runs, then the lines that are stated. */
void wording_study_run(struct wording *wording, const GPtrArray *lines);
void wording_study_stated(struct wording *wording, const GPtrArray *lines);

/* The same pointer for lines that say the same. It lives as long as the wording. */
const char *wording_learn(struct wording *wording, const char *line);

/* The key of a line like one that was learnt, or NULL. */
const char *wording_find(const struct wording *wording, const char *text, size_t size);

/* The line as the example first printed it. */
const char *wording_line(const struct wording *wording, const char *key);

/* A printed line with a number that is not compared, or NULL if there is none. */
const char *wording_measured_line(const struct wording *wording);
