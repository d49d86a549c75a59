/* Four workers serve as many orders as the argument says, yet they finish little sooner than one
 * would. docs/guides/waits.md finds out why. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 4 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int orders_each;
static long takings;
static unsigned last_signature;

/* Stands in for a request to another service. */
static int fetch_price(int item) {
    usleep(15000);
    return 100 + item;
}

static unsigned sign_receipt(unsigned receipt) {
    for (unsigned round = 0; round < 2000000; round++)
        receipt = (receipt ^ round) * 16777619U;
    return receipt;
}

static void book_order(int item, unsigned signature) {
    pthread_mutex_lock(&ledger_lock);
    takings += fetch_price(item);
    last_signature = signature;
    pthread_mutex_unlock(&ledger_lock);
}

static void *serve(void *unused) {
    for (int item = 0; item < orders_each; item++)
        book_order(item, sign_receipt((unsigned)item));
    return unused;
}

int main(int argc, char **argv) {
    orders_each = (argc > 1 ? atoi(argv[1]) : 40) / WORKERS;
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&workers[i], NULL, serve, NULL) != 0)
            return EXIT_FAILURE;
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("took %ld, last receipt %08x\n", takings, last_signature);
    return EXIT_SUCCESS;
}
