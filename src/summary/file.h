/* pml_ferry_summary_file. Both functions return NULL, or why the file cannot be written. */
#ifndef FERRY_SUMMARY_FILE_H
#define FERRY_SUMMARY_FILE_H

#include <stdio.h>

#include "summary/job.h"

#define FERRY_SUMMARY_PATHS "*.@(json|html)"

/* It leaves no file behind, and changes none. */
FERRY_INTERNAL const char *ferry_summary_file_check(const char *path);
FERRY_INTERNAL const char *ferry_summary_file_write(ferry_job_t *job, const char *path);

/* json.c, a module that only the rank which writes loads: some of json-c's symbols have the names
 * of Jansson's, which a program may use. */
typedef void ferry_summary_writer_t(ferry_job_t *job, FILE *out, bool as_page);
FERRY_INTERNAL ferry_summary_writer_t ferry_summary_write;

#endif
