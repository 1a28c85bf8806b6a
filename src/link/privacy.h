/* UCX opens its System V segments to the user's whole group, which on many clusters is everyone. */
#ifndef FERRY_LINK_PRIVACY_H
#define FERRY_LINK_PRIVACY_H

/* Closes to other users the segments that UCX has made in this process so far. */
void ferry_keep_segments_private(void);

#endif
