module layout
contains
  subroutine exchange(n)
    integer :: n
    call sleep(1000) ! @exchange
    n = n + 1
  end subroutine
end module

program model
  use layout
  integer :: n = 0
  call exchange(n) ! @model
  print *, n
end program
