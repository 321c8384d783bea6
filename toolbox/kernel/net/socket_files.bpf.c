/* Writes the inode and the descriptor of each socket that a thread has open. */
#include <linux/bpf.h>
#include <linux/magic.h>

#include <bpf/bpf_helpers.h>

#define RELOCATED __attribute__((preserve_access_index))

struct super_block {
    unsigned long s_magic;
} RELOCATED;

struct inode {
    unsigned long i_ino;
    struct super_block *i_sb;
} RELOCATED;

struct file {
    struct inode *f_inode;
} RELOCATED;

struct bpf_iter_meta {
    struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task_file {
    struct bpf_iter_meta *meta;
    __u32 fd;
    struct file *file;
} RELOCATED;

SEC("iter/task_file")
int list_sockets(struct bpf_iter__task_file *context)
{
    struct file *file = context->file;
    /* The mode would not do: an O_PATH descriptor of a socket's name has the same one. */
    if (!file || file->f_inode->i_sb->s_magic != SOCKFS_MAGIC)
        return 0;
    __u32 record[2] = {file->f_inode->i_ino, context->fd};
    bpf_seq_write(context->meta->seq, record, sizeof(record));
    return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
