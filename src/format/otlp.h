/* The numbers of the fields in OpenTelemetry's protocol for profiles, and the reading of its
 * replies. Specification: opentelemetry-proto 1.10, package profiles.v1development. That signal is
 * still in development, and earlier versions number some fields differently. */
#ifndef USP_FORMAT_OTLP_H
#define USP_FORMAT_OTLP_H

#include "base/bytes.h"

enum { OTLP_REQUEST_RESOURCE_PROFILES = 1, OTLP_REQUEST_DICTIONARY };
enum { OTLP_RESOURCE_PROFILES_RESOURCE = 1, OTLP_RESOURCE_PROFILES_SCOPE_PROFILES };
enum { OTLP_RESOURCE_ATTRIBUTE = 1 };
enum { OTLP_SCOPE_PROFILES_SCOPE = 1, OTLP_SCOPE_PROFILES_PROFILE };
enum { OTLP_SCOPE_NAME = 1, OTLP_SCOPE_VERSION };
enum { OTLP_ATTRIBUTE_KEY = 1, OTLP_ATTRIBUTE_VALUE };
enum { OTLP_VALUE_STRING = 1, OTLP_VALUE_INTEGER = 3 };
enum {
    OTLP_PROFILE_SAMPLE_TYPE = 1,
    OTLP_PROFILE_SAMPLE,
    OTLP_PROFILE_TIME,
    OTLP_PROFILE_DURATION,
    OTLP_PROFILE_PERIOD_TYPE,
    OTLP_PROFILE_PERIOD,
    OTLP_PROFILE_ID,
};
enum { OTLP_TYPE_NAME = 1, OTLP_TYPE_UNIT };
enum { OTLP_SAMPLE_STACK = 1, OTLP_SAMPLE_ATTRIBUTES, OTLP_SAMPLE_VALUES = 4 };
enum { OTLP_STACK_LOCATIONS = 1 };
enum {
    OTLP_LOCATION_MAPPING = 1,
    OTLP_LOCATION_ADDRESS,
    OTLP_LOCATION_LINE,
    OTLP_LOCATION_ATTRIBUTES
};
enum { OTLP_LINE_FUNCTION = 1, OTLP_LINE_NUMBER };
enum { OTLP_FUNCTION_NAME = 1, OTLP_FUNCTION_FILE = 3, OTLP_FUNCTION_START_LINE };
enum {
    OTLP_MAPPING_START = 1,
    OTLP_MAPPING_LIMIT,
    OTLP_MAPPING_FILE_OFFSET,
    OTLP_MAPPING_PATH,
    OTLP_MAPPING_ATTRIBUTES,
};

/* The fields of the dictionary. Each is a table whose first entry is empty. */
typedef enum usp_otlp_table {
    OTLP_MAPPINGS = 1,
    OTLP_LOCATIONS,
    OTLP_FUNCTIONS,
    OTLP_LINKS,
    OTLP_STRINGS,
    OTLP_ATTRIBUTES,
    OTLP_STACKS,
    OTLP_TABLE_LIMIT,
} usp_otlp_table;

typedef struct usp_otlp_reply {
    uint64_t rejected_profiles;
    usp_bytes message; /* a part of the body; empty if there is none */
} usp_otlp_reply;

/* Each gives what it can find in a body that is damaged, or is not a Protocol Buffers message at
 * all. */
usp_otlp_reply usp_otlp_read_success(usp_bytes body);
usp_otlp_reply usp_otlp_read_failure(usp_bytes body);

#endif
