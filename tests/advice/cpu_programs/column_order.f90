! The inner loop steps by a column. gfortran does not load the pass, so only the clock sees it.
program column_order
  real(8), allocatable :: a(:, :)
  real(8) :: total
  allocate(a(4000, 4000))
  a = 1
  total = 0
  do i = 1, 4000
    do j = 1, 4000
      total = total + a(i, j)
    end do
  end do
  print *, total
end program
