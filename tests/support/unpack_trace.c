/* Writes every section of a trace to stdout, unpacked, so that a test can search all that it holds. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/trace/format.h"

int main(int argc, char **argv)
{
    FILE *trace = argc == 2 ? fopen(argv[1], "rb") : NULL;
    FILE *zstd = popen("zstd -dc", "w"); // NOLINT(bugprone-command-processor): a fixed command
    if (!trace || !zstd || fseek(trace, sizeof(struct trace_header), SEEK_SET) != 0)
        exit(1);
    for (struct chunk_header header; fread(&header, sizeof header, 1, trace) == 1;)
        for (uint64_t left = chunk_size(&header) - sizeof header; left; left--)
            fputc(fgetc(trace), zstd);
    fclose(trace);
    return pclose(zstd) != 0;
}
