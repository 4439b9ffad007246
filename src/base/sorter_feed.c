#include "base/sorter_feed.h"

#include <pthread.h>
#include <stdlib.h>

enum { BLOCKS = 4, BLOCK_BYTES = 1 << 17 };

struct record_header {
    uint64_t prefix, length;
};

struct sorter_feed {
    struct sorter *sorter;
    bool has_thread;
    pthread_t thread;
    struct slice unread; /* of the block that the caller holds */
    bool holds_block;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t changed;
    struct buffer blocks[BLOCKS]; /* a ring; those from `released` up to `filled` are full */
    uint64_t filled, released;
    bool has_ended, has_failed, is_stopping;
    struct error failure;
};

/* Leaves the block short after the last record. */
static bool fill(struct sorter *sorter, struct buffer *block, struct error *err)
{
    block->length = 0;
    while (block->length < BLOCK_BYTES) {
        struct sorted_record record;
        if (!sorter_next(sorter, &record, err))
            return false;
        if (!record.bytes.data)
            break;
        struct record_header header = {record.prefix, record.bytes.length};
        buffer_add(block, &header, sizeof header);
        buffer_add_slice(block, record.bytes);
    }
    return true;
}

static void *fill_blocks(void *context)
{
    struct sorter_feed *feed = context;
    pthread_mutex_lock(&feed->lock);
    while (!feed->has_ended && !feed->is_stopping) {
        if (feed->filled - feed->released == BLOCKS) {
            pthread_cond_wait(&feed->changed, &feed->lock);
            continue;
        }
        struct buffer block = feed->blocks[feed->filled % BLOCKS];
        pthread_mutex_unlock(&feed->lock);
        bool ok = fill(feed->sorter, &block, &feed->failure);
        pthread_mutex_lock(&feed->lock);
        feed->blocks[feed->filled++ % BLOCKS] = block;
        feed->has_failed = !ok;
        feed->has_ended = !ok || block.length < BLOCK_BYTES;
        pthread_cond_signal(&feed->changed);
    }
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

struct sorter_feed *sorter_feed_new(struct sorter *sorter, bool uses_thread)
{
    struct sorter_feed *feed = mem_alloc(1, sizeof *feed);
    feed->sorter = sorter;
    pthread_mutex_init(&feed->lock, NULL);
    pthread_cond_init(&feed->changed, NULL);
    feed->has_thread = uses_thread && pthread_create(&feed->thread, NULL, fill_blocks, feed) == 0;
    return feed;
}

/* Leaves nothing unread at the end. */
static bool take_block(struct sorter_feed *feed, struct error *err)
{
    pthread_mutex_lock(&feed->lock);
    feed->released += feed->holds_block;
    pthread_cond_signal(&feed->changed);
    while (feed->released == feed->filled && !feed->has_ended)
        pthread_cond_wait(&feed->changed, &feed->lock);
    feed->holds_block = feed->released < feed->filled;
    if (feed->holds_block)
        feed->unread = buffer_slice(&feed->blocks[feed->released % BLOCKS]);
    bool ok = !feed->has_failed;
    if (!ok)
        *err = feed->failure;
    pthread_mutex_unlock(&feed->lock);
    return ok;
}

bool sorter_feed_next(struct sorter_feed *feed, struct sorted_record *record, struct error *err)
{
    if (!feed->has_thread)
        return sorter_next(feed->sorter, record, err);
    if (!feed->unread.length && !take_block(feed, err))
        return false;
    *record = (struct sorted_record){0};
    if (!feed->unread.length)
        return true;
    struct record_header header;
    memcpy(&header, feed->unread.data, sizeof header);
    *record =
        (struct sorted_record){header.prefix, {feed->unread.data + sizeof header, header.length}};
    feed->unread = slice_from(feed->unread, sizeof header + header.length);
    return true;
}

void sorter_feed_free(struct sorter_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->is_stopping = true;
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    if (feed->has_thread)
        pthread_join(feed->thread, NULL);
    for (size_t i = 0; i < BLOCKS; i++)
        buffer_free(&feed->blocks[i]);
    pthread_cond_destroy(&feed->changed);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}
