/* The numbers of the fields in pprof's profile.proto, and the conventions that our own files add.
 * Specification: proto/profile.proto in google/pprof. */
#ifndef USP_FORMAT_PPROF_H
#define USP_FORMAT_PPROF_H

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };

/* A profile joins many processes, so a module that can be loaded anywhere is given the address that
 * is its mapping's id, shifted by this. */
enum { USP_PPROF_MODULE_SPACING_BITS = 36 };

/* A language's frames have no addresses. Each is a location of its own, so that pprof's -noinlines
 * keeps it as our table does, and this address says that it was inlined. */
enum { USP_PPROF_INLINED_LANGUAGE_ADDRESS = 1 };

/* Starts each comment that holds one of the profile's notes: its key, a space and its value. pprof
 * does not print comments that start with '#'. */
#define USP_PPROF_NOTE_PREFIX "#unspool "

#endif
