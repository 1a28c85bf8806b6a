/* UCX opens its System V segments to the user's whole group, which on many clusters is everyone. */
#ifndef FERRY_LINK_PRIVACY_H
#define FERRY_LINK_PRIVACY_H

/* Closes to other users the segments that UCX has made in this process so far. Among thousands of
 * mappings it looks only as far as the one that UCX has just made at `newest`, unless that is NULL.
 */
void ferry_keep_segments_private(const void *newest);

#endif
