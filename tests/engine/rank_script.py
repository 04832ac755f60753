"""Run by torchrun: groups that span ranks must equal the same groups on one device."""
import copy

import torch
import torch.distributed as dist

from stransgan_mm.models import StyleGAN2Discriminator
from stransgan_mm.models.layers import AdaBN
from stransgan_mm.models.losses import R1, DiscriminatorPass


def gradients(norm, discriminator, x, condition):
    x = x.clone().requires_grad_()
    logits = discriminator(norm(x, condition).permute(0, 3, 1, 2))
    loss = logits.square().mean() + R1()(DiscriminatorPass(x, None, x, logits), discriminator)
    return logits, torch.autograd.grad(loss, [*norm.parameters(), *discriminator.parameters()])


def main():
    torch.manual_seed(0)
    norm, discriminator = AdaBN(
        3, 2, group_size=4).double(), StyleGAN2Discriminator(
            8, 3, 32, 4, mbstd_group=4).double()
    x, condition = torch.randn(4, 8, 8, 3).double(), torch.randn(4, 2).double()
    whole = copy.deepcopy(norm)
    logits, expected = gradients(whole, discriminator, x, condition)

    dist.init_process_group('gloo')
    mine = slice(dist.get_rank(), None, 2)
    my_logits, found = gradients(norm, discriminator, x[mine], condition[mine])
    for gradient in found:
        dist.all_reduce(gradient)
    torch.testing.assert_close(my_logits, logits[mine])
    torch.testing.assert_close([gradient / 2 for gradient in found], list(expected))
    torch.testing.assert_close(norm.running_var, whole.running_var)
    dist.destroy_process_group()


if __name__ == '__main__':
    main()
