/* The functions of libmicrohttpd that the server calls. Only for builds that have its header. */
#ifndef USP_NET_LINUX_MICROHTTPD_H
#define USP_NET_LINUX_MICROHTTPD_H

#include "base/bytes.h"
#include "os/library.h"

#include <microhttpd.h>

typedef struct usp_microhttpd {
    __typeof__(MHD_start_daemon) *start;
    __typeof__(MHD_stop_daemon) *stop;
    __typeof__(MHD_run) *run;
    __typeof__(MHD_get_timeout) *get_timeout;
    __typeof__(MHD_get_daemon_info) *describe_daemon;
    __typeof__(MHD_get_connection_info) *describe_connection;
    __typeof__(MHD_lookup_connection_value) *look_up;
    __typeof__(MHD_suspend_connection) *suspend;
    __typeof__(MHD_resume_connection) *resume;
    __typeof__(MHD_create_response_from_buffer) *create_response;
    __typeof__(MHD_add_response_header) *add_header;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_destroy_response) *destroy_response;
} usp_microhttpd;

static inline bool usp_microhttpd_load(usp_microhttpd *library) {
    const usp_import imports[] = {
        {"MHD_start_daemon", (void *)&library->start},
        {"MHD_stop_daemon", (void *)&library->stop},
        {"MHD_run", (void *)&library->run},
        {"MHD_get_timeout", (void *)&library->get_timeout},
        {"MHD_get_daemon_info", (void *)&library->describe_daemon},
        {"MHD_get_connection_info", (void *)&library->describe_connection},
        {"MHD_lookup_connection_value", (void *)&library->look_up},
        {"MHD_suspend_connection", (void *)&library->suspend},
        {"MHD_resume_connection", (void *)&library->resume},
        {"MHD_create_response_from_buffer", (void *)&library->create_response},
        {"MHD_add_response_header", (void *)&library->add_header},
        {"MHD_queue_response", (void *)&library->queue_response},
        {"MHD_destroy_response", (void *)&library->destroy_response},
    };
    return usp_library_load("libmicrohttpd.so.12", imports, USP_COUNT_OF(imports));
}

#endif
